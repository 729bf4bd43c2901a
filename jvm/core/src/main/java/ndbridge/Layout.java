package ndbridge;

/** How a column is stored: as a matrix, as sparse rows, or as lists of any length. */
public enum Layout {
  DENSE, SPARSE, RAGGED
}
