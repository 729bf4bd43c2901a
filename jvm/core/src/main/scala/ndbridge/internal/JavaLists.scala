package ndbridge.internal

/** Makes unmodifiable Java lists, since Java 8 has no `List.of`. */
object JavaLists {
  def of[A](items: Seq[A]): java.util.List[A] = {
    val list = new java.util.ArrayList[A](items.size)
    items.foreach(list.add)
    java.util.Collections.unmodifiableList(list)
  }
}
