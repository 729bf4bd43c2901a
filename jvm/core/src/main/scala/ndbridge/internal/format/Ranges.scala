package ndbridge.internal.format

/** Remembers which parts of something were already checked. */
final class Ranges(remember: Boolean) {
  private val stops = new java.util.TreeMap[Long, Long] // by start; none touches another

  def checkOnce(start: Long, stop: Long)(check: => Unit): Unit =
    if (start < stop && !synchronized(Option(stops.floorEntry(start)).exists(_.getValue >= stop))) {
      check
      if (remember) synchronized {
        val from = Option(stops.floorEntry(start)).filter(_.getValue >= start).fold(start)(_.getKey)
        val joined = stops.subMap(from, true, stop, true)
        val until = if (joined.isEmpty) stop else math.max(stop, joined.lastEntry.getValue)
        joined.clear()
        stops.put(from, until)
      }
    }
}
