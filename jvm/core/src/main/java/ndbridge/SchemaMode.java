package ndbridge;

/** Whether an append must have the dataset's columns, or may add and lack some. */
public enum SchemaMode {
  STRICT, MERGE
}
