package ndbridge.internal.s3

import java.io.InputStream
import java.security.MessageDigest
import java.util.Base64

import ndbridge.internal.Errors._
import ndbridge.internal.Threads
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.s3.Requests.required
import ndbridge.internal.stores.Store
import software.amazon.awssdk.core.sync.RequestBody
import software.amazon.awssdk.services.s3.S3Client
import software.amazon.awssdk.services.s3.model._

/** Writes one object, which appears whole or not at all. */
final class Upload(requests: Requests, bucket: String, key: String, data: Bytes) {
  private val ShortBytes = 16 << 10
  private val MostParts = 10000
  private val partBytes = math.max(8L << 20, data.size / MostParts + 1)
  private val action = s"write s3://$bucket/$key"

  // A server may hang up on a long body that it refuses. An upload in parts first asks, and hears why.
  def always(): Unit = {
    def put(client: S3Client) = client.putObject(putRequest.build(), body(data))
    if (data.size <= ShortBytes) requests(action)(put)
    else if (data.size > partBytes || !requests.once(put))
      try uploadInParts()
      catch {
        case _: NotFoundException => uploadInParts()
      } // it had ended, and that answer was lost
  }

  /** Uploads unless the key exists. What exists may be our first try, if its answer was lost. */
  def ifAbsent(folder: String): Boolean = requests(action) { client =>
    try {
      client.putObject(putRequest.ifNoneMatch("*").build(), body(data))
      true
    } catch {
      case answer: S3Exception if answer.statusCode == 412 => false
      case answer: S3Exception if answer.statusCode == 501 => Store.noConditionalPut(folder)
    }
  }

  private def putRequest = PutObjectRequest.builder.bucket(bucket).key(key).contentMD5(md5(data))

  // A bucket with Object Lock refuses a body that has no checksum.
  private def md5(bytes: Bytes): String = {
    val (digest, block) = (MessageDigest.getInstance("MD5"), new Array[Byte](1 << 16))
    for (start <- 0L until bytes.size by block.length.toLong) {
      val count = math.min(block.length.toLong, bytes.size - start).toInt
      bytes.read(start, block, 0, count)
      digest.update(block, 0, count)
    }
    Base64.getEncoder.encodeToString(digest.digest)
  }

  private def uploadInParts(): Unit = {
    val begin = CreateMultipartUploadRequest.builder.bucket(bucket).key(key).build()
    val id = requests(action)(client => required(client.createMultipartUpload(begin).uploadId))
    try {
      val parts = Upload.threads.map((0L until data.size by partBytes).toVector) { start =>
        val number = Int.box((start / partBytes).toInt + 1)
        val part = UploadPartRequest.builder.bucket(bucket).key(key).uploadId(id).partNumber(number)
        val bytes = data.slice(start, math.min(start + partBytes, data.size))
        val request = part.contentMD5(md5(bytes)).build()
        val tag = requests(action)(client => required(client.uploadPart(request, body(bytes)).eTag))
        CompletedPart.builder.partNumber(number).eTag(tag).build()
      }
      val all = CompletedMultipartUpload.builder.parts(parts: _*).build()
      val end = CompleteMultipartUploadRequest.builder.bucket(bucket).key(key).uploadId(id)
      val request = end.multipartUpload(all).build()
      requests(action)(client => required(client.completeMultipartUpload(request).eTag))
    } catch {
      case failure: Throwable => // the parts would be billed, and no listing shows them
        val abort = AbortMultipartUploadRequest.builder.bucket(bucket).key(key).uploadId(id)
        requests.once(_.abortMultipartUpload(abort.build()))
        throw failure
    }
  }

  // The SDK's own bodies would copy the bytes into the heap.
  private def body(bytes: Bytes): RequestBody = {
    def stream = new InputStream {
      private var at = 0L
      def read(): Int = if (at == bytes.size) -1 else { at += 1; bytes.byte(at - 1) & 0xff }
      override def read(out: Array[Byte], offset: Int, most: Int): Int = {
        val count = math.min(most.toLong, bytes.size - at).toInt
        bytes.read(at, out, offset, count)
        at += count
        if (count == 0 && most > 0) -1 else count
      }
    }
    RequestBody.fromContentProvider(() => stream, bytes.size, "application/octet-stream")
  }
}

private object Upload {
  private val threads = new Threads("upload", 4)
}
