"""A score and feedback for one output."""

# Each scorer's class in this package. Its fields are its config keys.
SCORERS = (
    "matching.Exact",
    "matching.Contains",
    "matching.Regex",
    "choice.Choice",
    "number.Number",
    "json_fields.JsonFields",
    "tool_call.ToolCall",
    "similarity.Similarity",
    "length.Length",
    "assertions.Assertions",
    "judge.Judge",
    "python.PythonScorer",
)
