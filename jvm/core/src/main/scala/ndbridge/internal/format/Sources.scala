package ndbridge.internal.format

import java.io.{EOFException, IOException}
import java.lang.management.{BufferPoolMXBean, ManagementFactory}
import java.nio.ByteBuffer
import java.nio.channels.FileChannel
import java.nio.file.{FileSystems, Files, Path}
import java.util.concurrent.atomic.AtomicLong

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, BytesBuilder}

/** Where a file's bytes come from. */
trait Source {
  def size: Long
  def read(start: Long, stop: Long): Bytes

  /** Whether every read shows the same memory, so that checking it once is enough. */
  def isResident: Boolean = false
}

object Source {
  private val MapBytes = 1L << 30
  // Linux allows a process 65,530 mappings, and the JVM needs some of its own.
  private[ndbridge] var maxMappings = 32768L
  private val opened = new AtomicLong
  private lazy val pools = ManagementFactory.getPlatformMXBeans(classOf[BufferPoolMXBean])

  private def mayMap: Boolean = opened.incrementAndGet() <= maxMappings ||
    pools.stream.noneMatch(pool => pool.getName == "mapped" && pool.getCount >= maxMappings)

  def apply(data: Bytes): Source = new Source {
    def size: Long = data.size
    def read(start: Long, stop: Long): Bytes = data.slice(start, stop)
    override def isResident: Boolean = true
  }

  /** Maps a file if it and the system allow that, or else reads it by ranges. Neither keeps it open. */
  def open(path: Path): Source = storage(s"read $path") {
    def unmapped = unmappedSource(path, Files.size(path))
    // Windows could not replace or delete the file until the garbage collector had unmapped it.
    val isWindows = System.getProperty("os.name").startsWith("Windows")
    if (path.getFileSystem != FileSystems.getDefault || isWindows || !mayMap) unmapped
    else
      try Source(mapFile(path))
      catch { case refusal: IOException if Disk.isUnsupported(refusal) => unmapped }
  }

  // Nothing unmaps but the garbage collector: a view that outlived its mapping would crash the JVM.
  private def mapFile(path: Path): Bytes = Disk.using(FileChannel.open(path)) { channel =>
    val size = channel.size
    Bytes((0L until size by MapBytes).map { start =>
      channel.map(FileChannel.MapMode.READ_ONLY, start, math.min(MapBytes, size - start))
    })
  }

  private def unmappedSource(path: Path, length: Long): Source = new Source {
    def size: Long = length
    def read(start: Long, stop: Long): Bytes = storage(s"read $path") {
      Disk.using(Files.newByteChannel(path)) { channel =>
        channel.position(start)
        readFully(stop - start)(channel.read)
      }
    }
  }

  /** Reads `length` bytes by calling `read`, which fills a buffer and returns -1 at the end. */
  def readFully(length: Long)(read: ByteBuffer => Int): Bytes = {
    val out = new BytesBuilder(length)
    while (out.size < length)
      if (read(out.room(1)) < 0) throw new EOFException("the file is cut short")
    out.result()
  }
}
