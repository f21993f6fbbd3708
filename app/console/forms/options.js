// What the page calls each of the API's options. The choice "" leaves an option out of a request.

import { METRICS } from "../format.js";

const YES_NO = [["", "Automatic"], ["true", "Yes"], ["false", "No"]];
const FORMATS = ["csv", "xlsx", "xls", "json", "jsonl", "arff", "libsvm", "parquet"];

export const READING_OPTIONS = {
  sheet: { label: "Sheet" },
  missing_values: { label: "Words for a gap", hint: "With commas between. They replace NA and the like." },
  format: { label: "Format", choices: [["", "Automatic"], ...FORMATS.map((name) => [name, name])] },
  encoding: { label: "Encoding" },
  separator: { label: "Separator" },
  quote: { label: "Quotes", choices: [["", "Automatic"], ['"', "Double"], ["'", "Single"], ["none", "None"]] },
  header: { label: "Starts with column names", choices: YES_NO },
  skip_rows: { label: "Lines to skip at the top" },
  units_row: { label: "Has a row of units", choices: YES_NO },
  skip_footer: { label: "Rows to skip at the end" },
  decimal: { label: "Decimal mark", choices: [["", "Automatic"], [".", "Point"], [",", "Comma"]] },
  thousands: {
    label: "Thousands mark",
    choices: [["", "Automatic"], [",", "Comma"], [".", "Point"], [" ", "Space"], ["'", "Apostrophe"], ["none", "None"]],
  },
  zero_based: { label: "LIBSVM indices start at 0", choices: YES_NO },
};

export const OPTIONS = {
  ...READING_OPTIONS,
  target: { label: "Target column" },
  target_is_codes: { label: "The target's numbers are classes" },
  name: { label: "Model name" },
  dataset: { label: "Table" },
  append: { label: "Add these rows to the version's own" },
  outcomes: { label: "Also learn from the labelled rows of the log" },
  keep_days: { label: "Days to keep a row", isNumber: true, placeholder: "90" },
  sample: { label: "Share of rows to log", isNumber: true, isShare: true, placeholder: "All" },
  retrain_after: { label: "Retrain after this many new labels", isNumber: true, placeholder: "Never" },
  promote: {
    label: "Put in service",
    choices: [["unless_worse", "Unless it is clearly worse"], ["if_better", "Only if it is clearly better"], ["true", "Always"], ["false", "No, I will promote it"]],
  },

  algorithm: { label: "Algorithm", choices: [["auto", "Try both, keep the better or blend"], ["softmax", "Softmax regression"], ["svm", "Support vector machine"]] },
  basis: {
    label: "Basis",
    hint: "What the algorithm sees of the columns.",
    choices: [["", "Automatic"], ["none", "The columns as they are"], ["rules", "Curves, steps, interactions (softmax)"], ["ramps", "Weighted ramps (SVM)"]],
  },
  scaling: { label: "Scaling", choices: [["", "Automatic"], ["standard", "Mean 0, deviation 1"], ["minmax", "From -1 to 1"], ["none", "None"]] },
  embedding: {
    label: "Pretrained text encoder",
    hint: "Helps most with few examples of each class. Predictions take longer.",
    choices: [["", "No"], ["true", "Yes"]],
  },
  tune: { label: "Search for settings", choices: [["", "If both algorithms are tried"], ["true", "Yes"], ["false", "No"]] },
  tune_seconds: { label: "Seconds to search", isNumber: true, placeholder: "No limit" },
  class_weight: { label: "Rare classes", choices: [["", "Every row counts the same"], ["balanced", "Every class counts the same"]] },
  params: { label: "Parameters", hint: 'As JSON, such as {"kernel": "linear", "C": 0.5} or {"class_weight": {"yes": 3}}.' },
  seed: { label: "Seed", placeholder: "0" },
  time_limit: { label: "Seconds before giving up", isNumber: true, placeholder: "The service's limit" },

  metric: { label: "Judge by", hint: "By default the search ranks by log loss, and the rest by accuracy.", choices: [["", "Default"], ...Object.entries(METRICS)] },
  group: { label: "Group", hint: "Rows with one value, such as one customer's, are never split." },
  time: { label: "Time", hint: "The model is scored on later rows than it learns from." },
  window: { label: "Latest span to learn from", hint: "With a time column, such as 365d." },
  key: { label: "Key", hint: "Names a row for good. Added rows replace those with their key." },
  day_first: { label: "03/04/2030 is in", choices: [["", "Automatic"], ["true", "April"], ["false", "March"]] },
  test_size: { label: "Share of rows to hold out", isNumber: true, isShare: true, placeholder: "Automatic", hint: "Such as 0.2 or 20%." },
  min_score: { label: "Worst score to accept", isNumber: true, isShare: true, hint: "Such as 0.9 or 90%. A worse version stays out of service." },
  holdout: { label: "Table to compare on", hint: "Where the new version is compared with the live one." },

  weight: { label: "Row weights", hint: "A row of weight 2 counts as two rows. The column is not learned from." },
  segments: { label: "Break the score down by", isList: true, hint: "Each value of these columns gets a score of its own." },
  increasing: { label: "May only raise the probability", isList: true, hint: "Of the class of interest, as these numbers grow. For two classes." },
  decreasing: { label: "May only lower the probability", isList: true, hint: "Of the class of interest, as these numbers grow. For two classes." },

  explain_class: { label: "Reasons for" },
  explain_sign: { label: "Which reasons", choices: [["", "For and against"], ["positive", "Only those for it"], ["negative", "Only those against it"]] },
  dialect: {
    label: "Database",
    choices: [["duckdb", "DuckDB"], ["postgres", "PostgreSQL"], ["sqlite", "SQLite"], ["bigquery", "BigQuery"], ["snowflake", "Snowflake"], ["spark", "Spark"]],
  },
  table: { label: "Table with the rows" },

  target_accuracy: { label: "Accuracy to promise", isNumber: true, isShare: true, placeholder: "None", hint: "Such as 97%. Predictions that are this sure are marked as confident." },
  positive: { label: "Class of interest", placeholder: "The rarer one" },
  threshold: { label: "Threshold", isNumber: true, isShare: true, placeholder: "0.5" },
  min_recall: { label: "Least recall", isNumber: true, isShare: true, hint: "The share of that class to find, such as 0.8." },
  min_precision: { label: "Least precision", isNumber: true, isShare: true, hint: "How often that answer must be right." },
  "costs.false_negative": { label: "Cost of a missed row", isNumber: true },
  "costs.false_positive": { label: "Cost of a false alarm", isNumber: true },
};

/** The options that say how a model is fitted. Training under a name that exists inherits all others. */
export const METHOD = ["params", "tune", "tune_seconds", "scaling", "basis", "test_size", "seed", "time_limit"];

/** The options that are lists of columns. A column in several is shown as in the first. */
export const COLUMN_USES = {
  ids: "ID, to return with predictions",
  ignore: "Leave out",
  categorical: "Category",
  text: "Text",
  dates: "Date",
  numeric: "Number, words as gaps",
  keep: "Keep in any case",
};
