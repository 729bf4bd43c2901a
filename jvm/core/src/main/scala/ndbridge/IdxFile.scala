package ndbridge

import java.io.InputStream
import java.nio.file.Path

import ndbridge.internal.interop.{Idx, Input}

/** Loads IDX, the format of MNIST. Its images are uint8, which `bytes()` shows as signed, so `cast`
  * them or hand them to `Tensors.dense` as they are.
  * {{{
  * val pixels = IdxFile.load("train-images-idx3-ubyte.gz").cast("float32").floats()
  * }}}
  */
object IdxFile {

  /** Loads the array onto the heap. The file may be gzipped, alone in a zip, or both.
    *
    * @throws DamagedException if the file breaks the rules of its format
    * @throws NdbridgeException if it would take over a third of the heap, or a zip has several
    *   files
    * @throws StoreException if the file cannot be read
    */
  def load(path: Path): NdData = Input.load(path)(_.unpacked(None)(Idx.read))

  /** Loads from a path that is given as text. */
  def load(path: String): NdData = load(NdFile.toPath(path))

  /** Loads the rest of a stream, and leaves it open. */
  def load(stream: InputStream): NdData = Input.load(stream)(_.unpacked(None)(Idx.read))

  /** Loads one file of a zip.
    *
    * @param entry its name within the zip
    * @throws StoreException if the zip has no such file
    */
  def load(path: Path, entry: String): NdData = Input.load(path)(_.unpacked(Some(entry))(Idx.read))

  /** Loads one file of a zip whose path is given as text. */
  def load(path: String, entry: String): NdData = load(NdFile.toPath(path), entry)

  /** Loads one file of a zip from a stream, and leaves that open. */
  def load(stream: InputStream, entry: String): NdData =
    Input.load(stream)(_.unpacked(Some(entry))(Idx.read))
}
