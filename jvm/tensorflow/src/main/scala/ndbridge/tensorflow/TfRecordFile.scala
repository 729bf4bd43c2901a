package ndbridge.tensorflow

import java.io.{InputStream, OutputStream}
import java.nio.file.Path

import ndbridge.{NdData, NdFile}
import ndbridge.internal.interop.{Input, Output}
import ndbridge.internal.tensorflow.{ExampleReader, ExampleWriter}

/** Saves and loads a table as a TFRecord file, with an `Example` for each row.
  * {{{
  * TfRecordFile.save("table.tfrecord", Map("label" -> Array(1L, 0L)))
  * val labels = TfRecordFile.load("table.tfrecord").longs("label")
  * }}}
  */
object TfRecordFile {

  /** Replaces the file in one step, through gzip if its name ends in `.gz`. A sparse `x` becomes
    * `x.indices`, `x.values` and `x.size`.
    *
    * @param table named columns, or one array, which is named `features`
    * @throws ndbridge.NdbridgeException for what an `Example` cannot hold, such as float64 or
    *   nested lists
    * @throws ndbridge.StoreException if the file cannot be written
    */
  def save(path: Path, table: Any): Unit =
    Output.saveAsNamed(path, "TfRecordFile")(ExampleWriter(Output.table(table)))

  /** Saves to a path that is given as text. */
  def save(path: String, table: Any): Unit = save(NdFile.toPath(path), table)

  /** Saves to a stream, and leaves it open. */
  def save(stream: OutputStream, table: Any): Unit =
    Output.save(stream)(ExampleWriter(Output.table(table)))

  /** Loads each feature onto the heap as a column of int64, float32 or bytes, and verifies the
    * checksums. The file may be compressed with gzip or zlib.
    *
    * @throws ndbridge.DamagedException if the file breaks the rules of its format
    * @throws ndbridge.NdbridgeException if it would take over a third of the heap
    * @throws ndbridge.StoreException if the file cannot be read
    */
  def load(path: Path): NdData = Input.load(path)(ExampleReader.read)

  /** Loads from a path that is given as text. */
  def load(path: String): NdData = load(NdFile.toPath(path))

  /** Loads the rest of a stream, and leaves it open. */
  def load(stream: InputStream): NdData = Input.load(stream)(ExampleReader.read)
}
