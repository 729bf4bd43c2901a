package ndbridge.internal.s3

import java.io.{File, IOException}
import java.nio.ByteBuffer
import java.nio.channels.FileChannel
import java.nio.file.Files
import java.nio.file.StandardOpenOption.{DELETE_ON_CLOSE, READ, WRITE}
import java.util.concurrent.Future
import java.util.concurrent.atomic.AtomicLong

import ndbridge.internal.Errors._
import ndbridge.internal.Threads
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.{Disk, Source}

/** A remote file, read through a local copy of the wanted ranges, which `fetch` downloads. */
final class Mirror(val size: Long, cache: Cache, fetch: (Long, ByteBuffer) => Unit) extends Source {
  private val HeaderBytes = 16L << 10 // so that one request brings a header and its length

  def read(start: Long, stop: Long): Bytes =
    if (start == stop) Bytes.empty
    else {
      val until = math.min(size, if (start == 0) math.max(stop, HeaderBytes) else stop)
      cache.copyOf(this).filled(start, until, fetch).slice(start, stop)
    }
}

/** A sparse file with no name, which takes space only where it is filled. The space is freed when
  * the last view of it is collected, or when the process ends in any way.
  */
private final class Copy(size: Long, taken: AtomicLong) {
  import Copy._

  private val parts = new java.util.TreeMap[Long, (Long, Future[Unit])] // by start; none overlap
  private val data = withTempFolderErrors {
    val path = Files.createTempFile("ndbridge-", "")
    Disk.using(FileChannel.open(path, READ, WRITE, DELETE_ON_CLOSE)) { file =>
      Bytes((0L until size by MapBytes).map { start =>
        file.map(FileChannel.MapMode.READ_WRITE, start, math.min(MapBytes, size - start))
      })
    }
  }

  /** Fetches a range, and gives the whole file's bytes. Threads share the request for a part. */
  def filled(start: Long, stop: Long, fetch: (Long, ByteBuffer) => Unit): Bytes = {
    var awaited = Vector.empty[Future[Unit]]
    var at = start
    synchronized {
      while (at < stop) {
        val (end, done) = Option(parts.floorEntry(at)).map(_.getValue).filter(at < _._1).getOrElse {
          val next = Option(parts.higherEntry(at)).fold(stop)(_.getKey)
          startDownload(
            at,
            Seq(stop, next, at + PartBytes, (at / MapBytes + 1) * MapBytes).min,
            fetch
          )
        }
        awaited :+= done
        at = end
      }
    }
    awaited.foreach(Threads.await(_))
    data
  }

  private def startDownload(start: Long, stop: Long, fetch: (Long, ByteBuffer) => Unit) = {
    def download(): Unit =
      try {
        checkSpace()
        fetch(start, data.slice(start, stop).buffers.next())
      } catch {
        case failure: Throwable =>
          synchronized(parts.remove(start)) // so that a later read tries again
          throw failure
      }
    val part = stop -> downloads.start(download())
    taken.addAndGet(stop - start)
    parts.put(start, part)
    part
  }
}

private object Copy {
  private val MapBytes = 1L << 30
  private val PartBytes = 8L << 20
  private val Downloads = 16
  private val downloads = new Threads("download", Downloads)

  private def folder = sys.props("java.io.tmpdir")
  private def withTempFolderErrors[A](body: => A) =
    storage(s"keep fetched bytes in $folder (java.io.tmpdir)")(body)

  // A full disk is an error here, and would be a crash in the mapping.
  private def checkSpace(): Unit = withTempFolderErrors {
    if (new File(folder).getUsableSpace < Downloads * PartBytes)
      throw new IOException("it is nearly full; lower cacheBytes or the window")
  }
}
