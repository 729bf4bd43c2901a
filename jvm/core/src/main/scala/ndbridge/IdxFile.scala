package ndbridge

import java.io.InputStream
import java.nio.file.Path

import ndbridge.internal.interop.{Idx, Input}

/** Loads IDX, the format of MNIST. It may be gzipped, in a zip, or both. Streams are left open. */
object IdxFile {
  def load(path: Path): NdData = Input.load(path)(_.unpacked(None)(Idx.read))
  def load(path: String): NdData = load(NdFile.toPath(path))
  def load(stream: InputStream): NdData = Input.load(stream)(_.unpacked(None)(Idx.read))

  /** Loads the file that has this name within a zip. */
  def load(path: Path, entry: String): NdData = Input.load(path)(_.unpacked(Some(entry))(Idx.read))
  def load(path: String, entry: String): NdData = load(NdFile.toPath(path), entry)
  def load(stream: InputStream, entry: String): NdData =
    Input.load(stream)(_.unpacked(Some(entry))(Idx.read))
}
