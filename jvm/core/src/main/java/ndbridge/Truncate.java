package ndbridge;

/** The side that is cut from a list that is too long: its first items, or its last. */
public enum Truncate {
  LEFT, RIGHT
}
