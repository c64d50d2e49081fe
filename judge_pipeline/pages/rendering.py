"""Fill the HTML templates. Everything that goes into them is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from judge_pipeline import formatting as wording

TEMPLATES = Environment(
    loader=PackageLoader("judge_pipeline.pages"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
TEMPLATES.globals["say"] = wording


def render(template: str, **values: object) -> str:
    return TEMPLATES.get_template(template).render(values)
