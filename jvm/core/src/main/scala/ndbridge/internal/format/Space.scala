package ndbridge.internal.format

import java.nio.{ByteBuffer, ByteOrder}
import java.nio.channels.FileChannel
import java.nio.file.Files
import java.nio.file.StandardOpenOption.{DELETE_ON_CLOSE, READ, WRITE}

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Bytes

/** Where decoded bytes go: onto the heap up to a bound, and past it into temporary files. The JVM
  * does not say when memory is dropped, so the bound holds for each read, from `renew` on. A quarter
  * of it, or 32 MiB at most, keeps chunks that several reads share.
  */
final class Space(cacheBytes: Long = Space.DefaultCacheBytes) {
  private val LeastBytes = 32L << 20 // so that reading a little at a time never needs a file
  private val bound = math.max(math.min(cacheBytes, Runtime.getRuntime.maxMemory / 4), LeastBytes)
  private val recentBound = math.min(bound / 4, LeastBytes)
  private val kept = new java.util.LinkedHashMap[Any, Array[Long]](16, 0.75f, true)
  private var keptBytes = 0L
  private var taken = 0L
  private var fileRest = ByteBuffer.allocate(0)

  def renew(): Unit = synchronized { taken = 0 }

  def allocate(size: Int): ByteBuffer = {
    val fits = synchronized { taken += size; taken <= bound - recentBound }
    (if (fits) ByteBuffer.allocate(size) else fromFile(size)).order(ByteOrder.LITTLE_ENDIAN)
  }

  /** What `make` gave lately under this key, or else what it gives now. */
  def recent(key: Any)(make: => Array[Long]): Array[Long] =
    synchronized(Option(kept.get(key))).getOrElse {
      val made = make
      synchronized {
        if (kept.put(key, made) == null) keptBytes += 8L * made.length
        while (keptBytes > recentBound)
          keptBytes -= 8L * kept.remove(kept.keySet.iterator.next()).length
      }
      made
    }

  private def fromFile(size: Int): ByteBuffer = synchronized {
    if (fileRest.remaining < size) fileRest = mappedFile(math.max(size, 64 << 20))
    val start = fileRest.position()
    fileRest.position(start + size)
    Bytes.window(fileRest, start, start + size).slice
  }

  private def mappedFile(size: Int): ByteBuffer =
    storage(s"keep $size decoded bytes in ${sys.props("java.io.tmpdir")} (java.io.tmpdir)") {
      val path = Files.createTempFile("ndbridge-", "")
      Disk.using(FileChannel.open(path, READ, WRITE, DELETE_ON_CLOSE)) { file =>
        // A full disk is an error here, and would be a crash in the mapping.
        val zeros = ByteBuffer.allocate(1 << 18)
        while (file.size < size) file.write(zeros.duplicate)
        file.map(FileChannel.MapMode.READ_WRITE, 0, size.toLong)
      }
    }
}

object Space {
  val DefaultCacheBytes: Long = 4L << 30
}
