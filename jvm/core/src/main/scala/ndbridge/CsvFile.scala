package ndbridge

import java.io.{InputStream, OutputStream}
import java.nio.file.Path

import ndbridge.internal.Errors._
import ndbridge.internal.interop.{Input, Output}
import ndbridge.internal.interop.csv.{CsvReader, CsvWriter}

/** Saves and loads a table as CSV. It needs `org.apache.commons:commons-csv` on the classpath.
  * A `table` is named columns, or one array, which is named `features`. Streams are left open.
  */
object CsvFile {
  def save(path: Path, table: Any): Unit = save(path, table, new CsvOptions)
  def save(path: String, table: Any): Unit = save(path, table, new CsvOptions)
  def save(stream: OutputStream, table: Any): Unit = save(stream, table, new CsvOptions)

  def save(path: Path, table: Any, options: CsvOptions): Unit =
    withLibrary(
      Output.saveAsNamed(path)(new CsvWriter(Output.table(table), options.settings).write)
    )
  def save(path: String, table: Any, options: CsvOptions): Unit =
    save(NdFile.toPath(path), table, options)
  def save(stream: OutputStream, table: Any, options: CsvOptions): Unit =
    withLibrary(Output.save(stream)(new CsvWriter(Output.table(table), options.settings).write))

  def load(path: Path): NdData = load(path, new CsvOptions)
  def load(path: String): NdData = load(path, new CsvOptions)
  def load(stream: InputStream): NdData = load(stream, new CsvOptions)

  def load(path: Path, options: CsvOptions): NdData =
    withLibrary(Input.load(path)(CsvReader.read(_, options.settings)))
  def load(path: String, options: CsvOptions): NdData = load(NdFile.toPath(path), options)
  def load(stream: InputStream, options: CsvOptions): NdData =
    withLibrary(Input.load(stream)(CsvReader.read(_, options.settings)))

  private def withLibrary[A](body: => A): A =
    try body
    catch {
      case cause: LinkageError if cause.toString.matches("(?s).*org.apache.commons.*") =>
        val advice = "add org.apache.commons:commons-csv:1.10.0 to the classpath"
        throw new UnsupportedException(s"CsvFile lacks its library; $advice").initCause(cause)
    }
}
