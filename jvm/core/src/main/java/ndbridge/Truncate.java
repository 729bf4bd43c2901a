package ndbridge;

/** The side that is cut from a list that is too long. */
public enum Truncate {
  /** It loses its first items. */
  LEFT,

  /** It loses its last items. */
  RIGHT
}
