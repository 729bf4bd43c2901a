package ndbridge.internal.interop

import java.io.{BufferedInputStream, EOFException, InputStream}
import java.nio.file.{FileSystems, Files, Path}
import java.util.zip.{GZIPInputStream, InflaterInputStream, ZipException, ZipFile}

import ndbridge.NdData
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, BytesBuilder, Node}
import ndbridge.internal.format.Disk.using
import ndbridge.internal.format.Signatures

/** A local file of another format, which can be read more than once. */
final class Input private (file: Path) {
  import Input._

  def stored[A](read: BufferedInputStream => A): A =
    using(buffered(Files.newInputStream(file)))(read)

  def zip[A](read: Archive => A): A = using(new ZipFile(file.toFile))(zip => read(new Archive(zip)))

  /** Reads through a zip, and then through gzip, where the file has them. */
  def unpacked[A](entry: Option[String])(read: InputStream => A): A = {
    def gunzipped(in: BufferedInputStream) =
      if (Signatures.isGzip(peek(in, 3))) using(inflated(in))(read) else read(in)
    if (stored(in => Signatures.isZip(peek(in, 4))))
      zip(archive => archive.read(archive.choose(entry))(in => gunzipped(buffered(in))))
    else if (entry.nonEmpty) invalid("it is no zip, so it has no entries; leave the name out")
    else stored(gunzipped)
  }
}

object Input {

  /** The bytes that one load may hold. The rest of the heap is for its copies, and for the caller. */
  val MaxBytes: Long = Runtime.getRuntime.maxMemory / 3

  def checkSize(what: => String, bytes: Double): Unit = if (bytes > MaxBytes)
    invalid(
      f"$what would take $bytes%.0f bytes or more, over the limit of $MaxBytes, which is a third " +
        "of the heap; if the file is sound, raise -Xmx, or make it a dataset with Python's convert"
    )

  def load(path: Path)(read: Input => Node): NdData = storage(s"read $path") {
    about(path.toString) {
      if (path.getFileSystem == FileSystems.getDefault && Files.isRegularFile(path))
        loadLocal(path, read)
      else using(Files.newInputStream(path))(loadCopy(_, read))
    }
  }

  def load(stream: InputStream)(read: Input => Node): NdData =
    storage("read the stream")(loadCopy(stream, read))

  // Reads from a temporary copy, since a zip is read from its end, and CSV is read twice.
  private def loadCopy(stream: InputStream, read: Input => Node): NdData = {
    val file = Files.createTempFile("ndbridge-", "")
    try {
      using(Files.newOutputStream(file))(out => blocks(stream, Long.MaxValue)(out.write(_, 0, _)))
      loadLocal(file, read)
    } finally Files.delete(file)
  }

  private def loadLocal(file: Path, read: Input => Node): NdData =
    try NdData.wrap(read(new Input(file)))
    catch {
      case _: EOFException => damaged("it is cut short")
      case cause: ZipException =>
        damaged(s"it is damaged, or of another format: ${cause.getMessage}")
    }

  /** Reads up to `count` bytes. The buffer grows in steps, since a damaged count may be huge. */
  def take(stream: InputStream, count: Long): Bytes = {
    val out = new BytesBuilder
    blocks(stream, count)(out.append(_, 0, _))
    out.result()
  }

  def peek(stream: BufferedInputStream, count: Int): Array[Byte] = {
    stream.mark(count)
    try take(stream, count.toLong).toArray
    finally stream.reset()
  }

  /** Decompresses gzip or zlib, up to `MaxBytes`. */
  def inflated(stream: BufferedInputStream): BufferedInputStream = {
    val packed =
      if (Signatures.isGzip(peek(stream, 3)))
        new StrictGzipStream(new CountingStream(stream, _ => ()))
      else new InflaterInputStream(stream)
    buffered(new CountingStream(packed, total => checkSize("unpacking it", total.toDouble)) {
      override def close(): Unit = packed.close()
    })
  }

  def buffered(stream: InputStream): BufferedInputStream = new BufferedInputStream(stream, 1 << 16)

  def blocks(stream: InputStream, count: Long)(use: (Array[Byte], Int) => Unit): Unit = {
    val block = new Array[Byte](math.min(count, 1L << 16).toInt)
    var left = count
    while (left > 0) {
      val length = stream.read(block, 0, math.min(left, block.length.toLong).toInt)
      if (length > 0) use(block, length)
      left = if (length < 0) 0 else left - length
    }
  }
}

/** A stream that passes its count of bytes to `check` after each read. It never closes `stream`. */
class CountingStream(stream: InputStream, check: Long => Unit) extends InputStream {
  var total = 0L

  override def available(): Int = stream.available()
  override def read(): Int = {
    val one = new Array[Byte](1)
    if (read(one, 0, 1) < 0) -1 else one(0) & 0xff
  }
  override def read(block: Array[Byte], from: Int, length: Int): Int = {
    val count = stream.read(block, from, length)
    total += math.max(count, 0)
    check(total)
    count
  }
}

/** A gzip stream that refuses a damaged later member, which Java takes for the end of the file. */
private final class StrictGzipStream(source: CountingStream)
    extends GZIPInputStream(source, 1 << 16) {
  private val TrailerBytes = 8
  private var filled = 0L

  override def fill(): Unit = {
    super.fill()
    filled = source.total
  }

  override def read(block: Array[Byte], from: Int, length: Int): Int = {
    val count = super.read(block, from, length)
    if (
      count < 0 && (source.read() >= 0 || source.total - filled + inf.getRemaining > TrailerBytes)
    )
      damaged("something other than gzip follows its compressed data")
    count
  }
}
