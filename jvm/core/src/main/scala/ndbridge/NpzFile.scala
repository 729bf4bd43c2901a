package ndbridge

import java.io.{InputStream, OutputStream}
import java.nio.file.Path

import ndbridge.internal.interop.{Input, Npz, Output}

/** Saves and loads numpy's .npz of named arrays, and scipy's of one sparse matrix. A `value` is
  * whatever `NdData.of` takes. Streams are left open.
  */
object NpzFile {
  def save(path: Path, value: Any): Unit = Output.save(path)(Npz.writer(NdData.toNode(value)))
  def save(path: String, value: Any): Unit = save(NdFile.toPath(path), value)
  def save(stream: OutputStream, value: Any): Unit =
    Output.save(stream)(Npz.writer(NdData.toNode(value)))

  def load(path: Path): NdData = Input.load(path)(_.zip(Npz.read))
  def load(path: String): NdData = load(NdFile.toPath(path))
  def load(stream: InputStream): NdData = Input.load(stream)(_.zip(Npz.read))
}
