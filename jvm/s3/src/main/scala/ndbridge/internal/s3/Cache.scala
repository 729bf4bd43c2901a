package ndbridge.internal.s3

import java.util.concurrent.atomic.AtomicLong

import scala.collection.mutable

/** The copies of one store's files. An epoch never comes back to what it has read, and each window
  * touches most shards, so it lets go of all copies at once.
  */
final class Cache(bound: Long) {
  private val MaxCopies = 16384 // Linux allows a process 65,530 mappings
  private val WorthCollecting = 8L << 20
  private val copies = mutable.Map.empty[Mirror, Copy]
  private var held = new AtomicLong
  private var droppedBytes, droppedCopies = 0L

  /** Drops the copies if the next read, of about `bytes` out of `total`, calls for room. */
  def makeRoom(bytes: Long, total: Long): Unit = synchronized {
    // A window in use keeps the dropped copies alive, so the new ones can have only half the bound.
    if (if (total <= bound) held.get > bound else held.get > bound / 2 - bytes) dropAllCopies()
  }

  private[s3] def copyOf(file: Mirror): Copy = synchronized {
    if (copies.size > MaxCopies) dropAllCopies()
    copies.getOrElseUpdate(file, new Copy(file.size, held))
  }

  private def dropAllCopies(): Unit = {
    droppedBytes += held.get
    droppedCopies += copies.size
    held = new AtomicLong
    copies.clear()
    // Only the collector can unmap a file safely, and a heap with room gives it no cause to run.
    if (droppedBytes >= WorthCollecting || droppedCopies >= MaxCopies) {
      droppedBytes = 0
      droppedCopies = 0
      System.gc()
    }
  }
}
