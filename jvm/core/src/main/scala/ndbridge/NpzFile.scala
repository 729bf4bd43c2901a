package ndbridge

import java.io.{InputStream, OutputStream}
import java.nio.file.Path

import ndbridge.internal.interop.{Input, Npz, Output}

/** Saves and loads numpy's .npz of named arrays, and scipy's of one sparse matrix.
  * {{{
  * NpzFile.save("table.npz", Map("x" -> Array(0.5f, 1f), "label" -> Array(1L, 0L)))
  * val labels = NpzFile.load("table.npz").longs("label")
  * }}}
  */
object NpzFile {

  /** Replaces the file in one step.
    *
    * @param value dense arrays or text by name, one such array, or one sparse matrix, as anything
    *   that `NdData.of` takes
    * @throws NdbridgeException for what npz cannot hold, such as lists or nulls
    * @throws StoreException if the file cannot be written
    */
  def save(path: Path, value: Any): Unit =
    Output.save(path, "NpzFile")(Npz.writer(NdData.toNode(value)))

  /** Saves to a path that is given as text. */
  def save(path: String, value: Any): Unit = save(NdFile.toPath(path), value)

  /** Saves to a stream, and leaves it open. */
  def save(stream: OutputStream, value: Any): Unit =
    Output.save(stream)(Npz.writer(NdData.toNode(value)))

  /** Loads the arrays onto the heap. A CSR, CSC or COO matrix becomes sparse rows.
    *
    * @throws DamagedException if the file breaks the rules of its format
    * @throws NdbridgeException if it holds objects, or would take over a third of the heap
    * @throws StoreException if the file cannot be read
    */
  def load(path: Path): NdData = Input.load(path)(_.zip(Npz.read))

  /** Loads from a path that is given as text. */
  def load(path: String): NdData = load(NdFile.toPath(path))

  /** Loads the rest of a stream, and leaves it open. */
  def load(stream: InputStream): NdData = Input.load(stream)(_.zip(Npz.read))
}
