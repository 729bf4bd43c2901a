package ndbridge.internal.format

import java.nio.{ByteBuffer, ByteOrder}
import java.nio.channels.FileChannel
import java.nio.file.Files
import java.nio.file.StandardOpenOption.{DELETE_ON_CLOSE, READ, WRITE}

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, Room}

/** Where decoded bytes go: onto the heap up to a bound, and past it into temporary files. The JVM
  * does not say when memory is dropped, so the bound holds for each read, from `renew` on.
  */
final class Space(cacheBytes: Long = Space.DefaultCacheBytes) extends Room {
  private val LeastBytes = 32L << 20 // so that reading a little at a time never needs a file
  private val bound = math.max(math.min(cacheBytes, Runtime.getRuntime.maxMemory / 4), LeastBytes)
  private var taken = 0L
  private var fileRest = ByteBuffer.allocate(0)

  def renew(): Unit = synchronized { taken = 0 }

  override def reserve(bytes: Long): Boolean = synchronized {
    val fits = taken + bytes <= bound
    if (fits) taken += bytes
    fits
  }

  override def allocate(size: Int): ByteBuffer =
    if (reserve(size.toLong)) super.allocate(size)
    else allocateInTempFile(size).order(ByteOrder.LITTLE_ENDIAN)

  private def allocateInTempFile(size: Int): ByteBuffer = synchronized {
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
