from jsonschema import Draft202012Validator

from scripts.contract_schema import contract_schema

DEFINITIONS = contract_schema()["$defs"]


def problems(kind, value):
    validator = Draft202012Validator({"$ref": f"#/$defs/{kind}", "$defs": DEFINITIONS})
    return [error.message[:200] for error in validator.iter_errors(value)]
