package ndbridge.tensorflow

import java.io.{InputStream, OutputStream}
import java.nio.file.Path

import ndbridge.{NdData, NdFile}
import ndbridge.internal.interop.{Input, Output}
import ndbridge.internal.tensorflow.{ExampleReader, ExampleWriter}

/** Saves and loads a table as a TFRecord file, with an `Example` for each row. A `table` is named
  * columns, or one array, which is named `features`. Streams are left open.
  */
object TfRecordFile {
  def save(path: Path, table: Any): Unit =
    Output.saveAsNamed(path)(ExampleWriter(Output.table(table)))
  def save(path: String, table: Any): Unit = save(NdFile.toPath(path), table)
  def save(stream: OutputStream, table: Any): Unit =
    Output.save(stream)(ExampleWriter(Output.table(table)))

  /** Verifies the checksums. The file may be compressed with gzip or zlib. */
  def load(path: Path): NdData = Input.load(path)(ExampleReader.read)
  def load(path: String): NdData = load(NdFile.toPath(path))
  def load(stream: InputStream): NdData = Input.load(stream)(ExampleReader.read)
}
