# Only `criteria` is required. The commented lines show the defaults, or an example.

criteria:
  # One narrow question each. People and the judge are given the same words.
  correct:
    question: Does the answer correctly do what was asked?
    pass: The answer is right and complete enough to use, in any wording.
    fail: The answer is wrong, misleading, or misses what was asked.
    judge:                        # one of model, recorded, check
      model: openai/gpt-5-mini    # any litellm model; its key comes from the environment
      # api_base: http://127.0.0.1:8080/v1
      # api_key_env: MY_KEY       # an api_base gets a key only if its variable is named here
      # examples: 4               # few-shot examples from your own labels, once there are enough
      # recorded: my-judge        # the rows of verdicts/ whose judge is my-judge
      # check: my_checks:is_valid # a function in my_checks.py, beside this file

# Each gets a blind sheet every week. With two or more, their agreement is measured.
annotators: [annotator]

# tiers:                          # globs allowed; a model that is not listed is its own tier
#   small: [gpt-4o-mini*]
#   large: [gpt-4o-2024-08-06]

# aliases: {gpt-4o: [gpt-4o-2024-08-06]}   # the other names of a model that was renamed

# sample: {traces_per_model: 2000}
# judging: {concurrency: 16, budget_usd: 50, max_calls: 50000}   # limits are for each week
# labels: {total: 150, shared_set: 40, anchors: 12}   # or the rows that each person can read: {per_annotator: 80}

# comparisons:                    # default: every policy against the one that was busiest at first
#   - {baseline: quality_first, candidate: cost_saver, margin: 0.03, design: randomized}

# retention: {text_weeks: 8}      # erase the text of older weeks; labels and numbers stay

# timezone: UTC                   # weeks start on Monday in this zone

# Files in traces/ are always read. Other places, and the mapping for a table with other column names:
# traces:
#   sources: [/exports/*.jsonl]
#   columns: {trace_id: id, latency_ms: "seconds::DOUBLE * 1000"}
#   where: environment = 'production'
#   unit: trace                   # or call, to judge each model call of an agent
#   redact: ['[\w.+-]+@[\w.-]+']  # replaced before any text is stored
