package ndbridge;

/** How an append's columns may differ from the dataset's. */
public enum SchemaMode {
  /** They must be the same. */
  STRICT,

  /** It may add and lack some, which are null in the rows that lack them. */
  MERGE
}
