package ndbridge

import java.io.{InputStream, OutputStream}
import java.nio.ByteBuffer
import java.nio.file.{Files, Path, Paths}

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, BytesBuilder}
import ndbridge.internal.format.{Disk, Encoded, Source}
import ndbridge.internal.interop.Signatures
import ndbridge.internal.stores.Locate
import org.tensorflow.ndarray.NdArray

/** Saves and loads single files. A `value` is whatever `NdData.of` takes. */
object NdFile {

  /** Replaces the file in one step, and waits for the disk. */
  def save(path: Path, value: Any): Unit = save(path, value, Compression.NONE)
  def save(path: String, value: Any): Unit = save(toPath(path), value)

  /** Leaves the stream open. */
  def save(stream: OutputStream, value: Any): Unit = save(stream, value, Compression.NONE)

  def save(path: Path, value: Any, compression: Compression): Unit =
    Disk.replace(path, encode(value, compression))
  def save(path: String, value: Any, compression: Compression): Unit =
    save(toPath(path), value, compression)
  def save(stream: OutputStream, value: Any, compression: Compression): Unit = {
    val data = encode(value, compression)
    storage("write to the stream")(Disk.write(data, stream))
  }

  def save(path: Path, data: NdData): Unit = save(path, data: Any)
  def save(path: String, data: NdData): Unit = save(path, data: Any)
  def save(stream: OutputStream, data: NdData): Unit = save(stream, data: Any)

  def save(path: Path, array: NdArray[_], dtype: ElementType): Unit = save(path, array, dtype.name)
  def save(path: String, array: NdArray[_], dtype: ElementType): Unit =
    save(path, array, dtype.name)
  def save(stream: OutputStream, array: NdArray[_], dtype: ElementType): Unit =
    save(stream, array, dtype.name)
  def save(path: Path, array: NdArray[_], dtype: String): Unit = save(path, NdData.of(array, dtype))
  def save(path: String, array: NdArray[_], dtype: String): Unit =
    save(path, NdData.of(array, dtype))
  def save(stream: OutputStream, array: NdArray[_], dtype: String): Unit =
    save(stream, NdData.of(array, dtype))

  /** Maps an ndbridge file or any safetensors file, and verifies its checksums. */
  def load(path: Path): NdData = {
    if (Files.isDirectory(path)) invalid(s"$path is a folder; a dataset opens with NdDataset.open")
    read(Source.open(path), path.toString)
  }

  def load(path: String): NdData = load(toPath(path))

  /** Views the buffer's remaining bytes, which must not change afterwards. */
  def load(buffer: ByteBuffer): NdData = read(Source(Bytes(Seq(buffer))), "")

  /** Reads the stream to its end, and leaves it open. */
  def load(stream: InputStream): NdData = read(Source(readAll(stream)), "")

  private def read(source: Source, subject: String): NdData =
    try NdData.read(source, subject)
    catch {
      case error: DamagedException =>
        Signatures.advice(source).foreach(advice => error.message += s". $advice")
        throw error
    }

  private[ndbridge] def readAll(stream: InputStream): Bytes = storage("read the stream") {
    val (out, block) = (new BytesBuilder, new Array[Byte](1 << 16))
    Iterator.continually(stream.read(block)).takeWhile(_ >= 0).foreach(out.append(block, 0, _))
    out.result()
  }

  private[ndbridge] def toPath(path: String): Path =
    if (path.isEmpty) invalid("the path is empty")
    else if (!path.matches("(?s)[A-Za-z][A-Za-z0-9+.-]+:/.*")) Paths.get(Disk.withHome(path))
    else
      try Paths.get(java.net.URI.create(path))
      catch {
        case _: java.nio.file.FileSystemNotFoundException | _: IllegalArgumentException =>
          val scheme = path.takeWhile(_ != ':')
          val advice =
            if (Locate.isS3(path)) "; NdDataset.open can read it with the module ndbridge-s3"
            else ""
          invalid(s"no java.nio file system on the classpath takes this $scheme: URL$advice")
      }

  private def encode(value: Any, compression: Compression): Bytes =
    new Encoded(NdData.toNode(value), compression).bytes
}
