// What the screen calls each of the API's options, in a form, a remedy or a comparison.

export const LABELS = {
  categorical: "Read as categories",
  class_weight: "Class weights",
  cutoff: "Cutoff",
  date_order: "Order of dates",
  decimal: "Decimal mark",
  description: "Description",
  early_stopping: "Stop when more trees do not help",
  encoding: "Encoding",
  event: "Event column",
  exposure: "Time at risk",
  favourable: "Favourable outcome",
  features: "Features",
  fixed: "Cannot be changed",
  group: "Keep together in validation",
  header_line: "Line of the column names, or 0",
  holdout: "Hold out",
  ignore: "Columns left out",
  keep_all: "Totals and notes",
  keep_data: "Keep the columns used on the server, to prune and edit by",
  kind: "Kind",
  last_year: "Latest year of two digits",
  learning_rate: "Learning rate",
  max_depth: "Greatest depth",
  max_leaf_nodes: "Most leaves",
  max_splits: "Most splits",
  min_samples_leaf: "Fewest rows in a leaf, or a share",
  missing: "Missing values",
  missing_values: "Also means missing",
  n_estimators: "Trees",
  ordered: "Ordered categories",
  points: "Scale to whole points",
  protected: "Protect",
  prune: "Prune by cross-validation",
  separator: "Separator",
  sheet: "Sheet",
  steps: "Cut at multiples of",
  target: "Target",
  task: "Predict",
  thresholds: "Thresholds",
  time: "When each row happened",
  weight: "Column of row weights",
};

// The choices of an option, each as its value and its label.
export const DECIMAL_MARKS = [
  [".", "Point: 1,234.5"],
  [",", "Comma: 1.234,5"],
];
export const DATE_ORDERS = [
  ["dmy", "Day, month, year"],
  ["mdy", "Month, day, year"],
  ["ymd", "Year, month, day"],
];
export const DIALECTS = [
  ["standard", "Standard"],
  ["postgresql", "PostgreSQL"],
  ["sqlite", "SQLite"],
  ["duckdb", "DuckDB"],
  ["mysql", "MySQL"],
];
