package ndbridge

import java.io.{InputStream, OutputStream}
import java.nio.file.Path

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, Dense}
import ndbridge.internal.format.{Disk, Source}
import ndbridge.internal.interop.Npy

/** Saves and loads numpy's .npy. A `value` is a dense NdArray or `NdData`. Streams are left open. */
object NpyFile {
  def save(path: Path, value: Any): Unit = Disk.replace(path, encode(value))
  def save(path: String, value: Any): Unit = save(NdFile.toPath(path), value)
  def save(stream: OutputStream, value: Any): Unit =
    storage("write to the stream")(Disk.write(encode(value), stream))
  def save(path: Path, data: NdData): Unit = save(path, data: Any)
  def save(path: String, data: NdData): Unit = save(path, data: Any)
  def save(stream: OutputStream, data: NdData): Unit = save(stream, data: Any)

  /** Maps the file. One in Fortran order, or big-endian, is copied. */
  def load(path: Path): NdData = {
    val source = Source.open(path)
    NdData.wrap(about(path.toString)(Npy.read(source)))
  }

  def load(path: String): NdData = load(NdFile.toPath(path))
  def load(stream: InputStream): NdData = NdData.wrap(Npy.read(Source(NdFile.readAll(stream))))

  private def encode(value: Any): Bytes = NdData.toNode(value) match {
    case dense: Dense => Npy.write(dense)
    case _ =>
      unsupported("npy holds one dense array of numbers, with no nulls; NdFile holds anything")
  }
}
