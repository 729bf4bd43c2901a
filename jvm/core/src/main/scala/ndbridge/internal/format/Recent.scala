package ndbridge.internal.format

/** The process's one cache of decoded dictionaries and chunks, which several reads share. */
private[format] object Recent {
  private val EntryBytes = 256 // what the JVM takes to keep one
  private val kept = new java.util.LinkedHashMap[Any, (AnyRef, Long)](16, 0.75f, true)
  private var room = math.min(Runtime.getRuntime.maxMemory / 8, 128L << 20)

  /** Looks the key up, or else runs `make`, whose result takes `bytes`. */
  def apply[A <: AnyRef](key: Any, bytes: Long)(make: => A): A =
    synchronized(Option(kept.get(key))).map(_._1.asInstanceOf[A]).getOrElse {
      val made = make
      synchronized {
        if (kept.put(key, (made, bytes + EntryBytes)) == null) room -= bytes + EntryBytes
        while (room < 0) room += kept.remove(kept.keySet.iterator.next())._2
      }
      made
    }
}
