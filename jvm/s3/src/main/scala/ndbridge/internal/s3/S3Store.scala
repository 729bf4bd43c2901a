package ndbridge.internal.s3

import java.io.EOFException
import java.nio.ByteBuffer

import ndbridge.StoreException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.dataset.ReadSettings
import ndbridge.internal.format.{Disk, Source}
import ndbridge.internal.stores.{Entry, Store}
import software.amazon.awssdk.services.s3.model._

/** A dataset in a bucket, for reading. The core finds this class by its name. */
final class S3Store(url: String, settings: ReadSettings) extends Store {
  private val (bucket, prefix) = S3Store.parse(url)
  private val requests = new Requests(new S3Options(settings.storageOptions))
  private val cache = new Cache(settings.cacheBytes)
  val location: String = s"s3://$bucket/$prefix".stripSuffix("/")

  override def isRemote: Boolean = true
  override def makeRoom(bytes: Long, total: Long): Unit = cache.makeRoom(bytes, total)

  def list(folder: String): Map[String, Entry] = requests(s"list $location/$folder") { client =>
    val inside = if (folder.isEmpty) prefix else s"$prefix$folder/"
    val request = ListObjectsV2Request.builder.bucket(bucket).prefix(inside).delimiter("/").build()
    val entries = Map.newBuilder[String, Entry]
    client.listObjectsV2Paginator(request).contents.forEach { item =>
      entries += item.key.drop(inside.length) -> Entry(item.size, item.lastModified.toEpochMilli)
    }
    entries.result() - "" // the marker that Hadoop leaves for a folder
  }

  def size(path: String): Option[Long] =
    try Some(length(path))
    catch { case _: NotFoundException => None }

  def open(path: String): Source = new Mirror(length(path), cache, fetch(path, _, _))

  def put(path: String, data: Bytes): Unit = readOnly
  def putIfAbsent(path: String, data: Bytes): Boolean = readOnly
  def publish(path: String, data: Bytes): Unit = readOnly
  def replace(path: String, data: Bytes): Unit = readOnly
  def delete(path: String): Unit = readOnly
  def sync(folder: String): Unit = readOnly

  private def readOnly = unsupported(s"ndbridge-s3 cannot write to $location")

  private def length(path: String): Long = requests(s"read $location/$path") {
    _.headObject(HeadObjectRequest.builder.bucket(bucket).key(prefix + path).build()).contentLength
  }

  /** Fills the target with the bytes from `start` on. */
  private def fetch(path: String, start: Long, target: ByteBuffer): Unit =
    requests(s"read $location/$path") { client =>
      val (out, block) = (target.duplicate, new Array[Byte](1 << 16))
      val range = s"bytes=$start-${start + out.remaining - 1}"
      val request = GetObjectRequest.builder.bucket(bucket).key(prefix + path).range(range).build()
      Disk.using(client.getObject(request)) { body =>
        if (Option(body.response.contentLength).exists(_.longValue != out.remaining)) {
          body.abort()
          throw new StoreException(s"$location/$path has changed, or its store ignores ranges")
        }
        while (out.hasRemaining) {
          val count = body.read(block, 0, math.min(block.length, out.remaining))
          if (count < 0) throw new EOFException("the answer was cut short")
          out.put(block, 0, count)
        }
      }
    }
}

object S3Store {
  private val Url = "(?is)s3a?://([A-Za-z0-9._-]+)(/[^?]*|)".r

  /** The bucket, and what its keys start with. As in Hadoop, `%` and `#` are plain characters. */
  private def parse(url: String): (String, String) = url match {
    case Url(bucket, path) =>
      val parts = path.split("/").foldLeft(Vector.empty[String]) {
        case (parts, "" | ".") => parts
        case (parts, "..") => parts.dropRight(1)
        case (parts, name) => parts :+ name
      }
      bucket -> parts.map(_ + "/").mkString
    case _ => invalid("expected s3://bucket/folder, with no password or query; use storageOption")
  }
}
