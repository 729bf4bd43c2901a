package ndbridge;

/** How a column is stored or shown. */
public enum Layout {
  /** As a matrix, or an array of more axes. */
  DENSE,

  /** As sparse rows. */
  SPARSE,

  /** As lists of any length. */
  RAGGED
}
