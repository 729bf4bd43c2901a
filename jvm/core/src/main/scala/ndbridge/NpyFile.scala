package ndbridge

import java.io.{InputStream, OutputStream}
import java.nio.file.Path

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, Dense}
import ndbridge.internal.format.{Disk, Signatures, Source}
import ndbridge.internal.interop.Npy

/** Saves and loads one dense array as numpy's .npy.
  * {{{
  * NpyFile.save("weights.npy", Array(Array(0.5f, 1f)))
  * val weights = NpyFile.load("weights.npy").floats()
  * }}}
  */
object NpyFile {

  /** Replaces the file in one step.
    *
    * @param value a dense array of numbers or times, as anything that `NdData.of` takes
    * @throws NdbridgeException for anything else, and for decimals and bfloat16
    * @throws StoreException if the file cannot be written
    */
  def save(path: Path, value: Any): Unit = {
    Signatures.checkName(path.toString, "NpyFile")
    Disk.replace(path, encode(value))
  }

  /** Saves to a path that is given as text. */
  def save(path: String, value: Any): Unit = save(NdFile.toPath(path), value)

  /** Saves to a stream, and leaves it open. */
  def save(stream: OutputStream, value: Any): Unit =
    storage("write to the stream")(Disk.write(encode(value), stream))

  /** Maps the file. One of text, in Fortran order or big-endian is copied.
    *
    * @throws DamagedException if the file breaks the rules of its format
    * @throws NdbridgeException if it holds records or objects, since nothing is unpickled
    * @throws StoreException if the file cannot be read
    */
  def load(path: Path): NdData = {
    val source = Source.open(path)
    NdData.wrap(about(path.toString)(Npy.read(source)))
  }

  /** Loads from a path that is given as text. */
  def load(path: String): NdData = load(NdFile.toPath(path))

  /** Loads the rest of a stream, and leaves it open. */
  def load(stream: InputStream): NdData = NdData.wrap(Npy.read(Source(NdFile.readAll(stream))))

  private def encode(value: Any): Bytes = NdData.toNode(value) match {
    case dense: Dense => Npy.write(dense)
    case _ =>
      unsupported("npy holds one dense array of numbers, with no nulls; NdFile holds anything")
  }
}
