package ndbridge.internal.s3

import java.io.EOFException
import java.nio.ByteBuffer

import ndbridge.StoreException
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.{Disk, Source}
import ndbridge.internal.s3.Requests.required
import ndbridge.internal.stores.{Entry, Store, StoreSettings}
import software.amazon.awssdk.services.s3.model._

/** A dataset in a bucket, or one file at the empty path. The core finds this class by name. */
final class S3Store(url: String, settings: StoreSettings) extends Store {
  private val (bucket, prefix) = S3Store.parse(url)
  private val requests = new Requests(new S3Options(settings.options))
  private val cache = new Cache(settings.cacheBytes)
  val location: String = s"s3://$bucket/$prefix".stripSuffix("/")

  override def isRemote: Boolean = true
  override def makeRoom(bytes: Long, total: Long): Unit = cache.makeRoom(bytes, total)

  def list(folder: String): Map[String, Entry] = requests(s"list $location/$folder") { client =>
    val inside = if (folder.isEmpty) prefix else s"$prefix$folder/"
    val request = ListObjectsV2Request.builder.bucket(bucket).prefix(inside).delimiter("/").build()
    val entries = Map.newBuilder[String, Entry]
    client.listObjectsV2Paginator(request).forEach { page =>
      if (required(page.isTruncated).booleanValue) required(page.nextContinuationToken)
      page.commonPrefixes.forEach(entries += _.prefix.drop(inside.length).init -> Entry(0, 0))
      page.contents.forEach { item =>
        entries += item.key.drop(inside.length) -> Entry(item.size, item.lastModified.toEpochMilli)
      }
    }
    entries.result() - "" // the marker that Hadoop leaves for a folder
  }

  def size(path: String): Option[Long] =
    try Some(head(path).contentLength)
    catch { case _: NotFoundException => None }

  def open(path: String): Source = new Mirror(head(path).contentLength, cache, fetch(path, None))

  override def snapshot(path: String): Source = {
    def attempt(tries: Int): Source = {
      val found = head(path)
      val file = new Mirror(found.contentLength, cache, fetch(path, Option(found.eTag)))
      try Source(file.read(0, file.size))
      catch {
        case _: StoreException if tries > 1 && head(path).eTag != found.eTag => attempt(tries - 1)
      }
    }
    attempt(5)
  }

  def put(path: String, data: Bytes): Unit = upload(path, data).always()
  def putIfAbsent(path: String, data: Bytes): Boolean = upload(path, data).ifAbsent(location)
  def publish(path: String, data: Bytes): Unit = put(path, data)
  def replace(path: String, data: Bytes): Unit = put(path, data)
  def sync(folder: String): Unit = ()

  def delete(path: String): Unit = {
    val request = DeleteObjectRequest.builder.bucket(bucket).key(key(path)).build()
    try requests(s"delete ${shown(path)}")(_.deleteObject(request))
    catch { case _: NotFoundException => }
  }

  private def key(path: String) = (prefix + path).stripSuffix("/")
  private def shown(path: String) = s"s3://$bucket/${key(path)}"
  private def upload(path: String, data: Bytes) = new Upload(requests, bucket, key(path), data)

  private def head(path: String) = requests(s"read ${shown(path)}") { client =>
    val found = client.headObject(HeadObjectRequest.builder.bucket(bucket).key(key(path)).build())
    required(found.contentLength)
    found
  }

  /** Fills the target with the bytes from `start` on, which must be of the object with this tag. */
  private def fetch(path: String, tag: Option[String])(start: Long, target: ByteBuffer): Unit =
    requests(s"read ${shown(path)}") { client =>
      val (out, block) = (target.duplicate, new Array[Byte](1 << 16))
      val range = s"bytes=$start-${start + out.remaining - 1}"
      val request = GetObjectRequest.builder.bucket(bucket).key(key(path)).range(range).build()
      Disk.using(client.getObject(request)) { body =>
        val isOther = tag.exists(ours => Option(body.response.eTag).exists(_ != ours))
        if (isOther || Option(body.response.contentLength).exists(_.longValue != out.remaining)) {
          body.abort()
          throw new StoreException(s"${shown(path)} has changed, or its store ignores ranges")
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
