package ndbridge.internal.read

import ndbridge.DamagedException

/** A reader's shards that were used last, by number. Each is opened when it is first needed. */
final class OpenShards(open: Int => ShardReader, areFetched: Boolean) {
  private val Limit = 16384 // Linux allows a process 65,530 mappings

  private val held = new java.util.LinkedHashMap[Int, Opening](16, 0.75f, true) {
    override def removeEldestEntry(eldest: java.util.Map.Entry[Int, Opening]) = size > Limit
  }

  /** Opens a shard once, while other threads that want it wait. */
  private final class Opening(number: Int) {
    lazy val reader = open(number)
  }

  /** Runs `read` on a shard. If fetched bytes prove damaged, it fetches them once more. */
  def use[A](number: Int, isRetry: Boolean = false)(read: ShardReader => A): A =
    try read(held.synchronized(held.computeIfAbsent(number, new Opening(_))).reader)
    catch {
      case damage: DamagedException if areFetched =>
        held.synchronized(held.remove(number))
        if (isRetry) throw damage else use(number, isRetry = true)(read)
    }
}
