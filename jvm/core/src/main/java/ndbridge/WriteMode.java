package ndbridge;

/** What a write does if there is a dataset at its path already. */
public enum WriteMode {
  /** Throws. */
  ERROR,

  /** Replaces all its rows, in a new version. */
  OVERWRITE,

  /** Adds the rows to it. */
  APPEND,

  /** Does nothing. */
  IGNORE,

  /** Swaps the one partition that the data has, or those of `replaceWhere`, and keeps the rest. */
  REPLACE
}
