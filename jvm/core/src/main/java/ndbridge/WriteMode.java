package ndbridge;

/** What a write does if there is a dataset at its path already. */
public enum WriteMode {
  ERROR, OVERWRITE, APPEND, IGNORE
}
