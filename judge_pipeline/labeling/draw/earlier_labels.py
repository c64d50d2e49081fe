"""The labels that a draw builds on. It comes before `human_labels` in a run, so it reads them from the events."""

from judge_pipeline.labeling.human_labels import HUMAN_LABELS_QUERY

EARLIER_LABELS = f"(FROM ({HUMAN_LABELS_QUERY}) WHERE week < $week AND kind <> 'anchor')"
# What a writer declares for them: tables of this run, and tables as an earlier run left them.
LABELS_READ = ("label_events", "sheet_orders", "traces")
LABELS_READ_EARLIER = ("items", "sheet_criteria")
