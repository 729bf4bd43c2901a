package ndbridge;

/** What a write does if there is a dataset at its path already. */
public enum WriteMode {
  ERROR, OVERWRITE, APPEND, IGNORE,

  /** Swaps the partitions that the data has, and keeps the others. */
  REPLACE
}
