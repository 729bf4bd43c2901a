package ndbridge

import java.io.{InputStream, OutputStream}
import java.nio.file.Path

import ndbridge.internal.Errors._
import ndbridge.internal.interop.{Input, Output}
import ndbridge.internal.interop.csv.{CsvReader, CsvWriter}

/** Saves and loads a table as CSV. It needs `org.apache.commons:commons-csv` on the classpath.
  * {{{
  * CsvFile.save("table.csv", Map("x" -> Array(0.5, 1.5)))
  * val x = CsvFile.load("table.csv").doubles("x")
  * }}}
  */
object CsvFile {

  /** Replaces the file in one step, through gzip if its name ends in `.gz`. A vector `x` becomes
    * the columns `x[0]`, `x[1]` and so on.
    *
    * @param table named columns, or one array, which is named `features`
    * @throws NdbridgeException for what CSV cannot hold, such as lists, bytes or sparse rows
    * @throws StoreException if the file cannot be written
    */
  def save(path: Path, table: Any): Unit = save(path, table, new CsvOptions)

  /** Saves to a path that is given as text. */
  def save(path: String, table: Any): Unit = save(path, table, new CsvOptions)

  /** Saves to a stream, and leaves it open. */
  def save(stream: OutputStream, table: Any): Unit = save(stream, table, new CsvOptions)

  /** Saves with a `delimiter`, a `header` or an `encoding`. Any other option is refused. */
  def save(path: Path, table: Any, options: CsvOptions): Unit =
    withLibrary(
      Output.saveAsNamed(path, "CsvFile")(
        new CsvWriter(Output.table(table), options.settings).write
      )
    )

  /** Saves with options, to a path that is given as text. */
  def save(path: String, table: Any, options: CsvOptions): Unit =
    save(NdFile.toPath(path), table, options)

  /** Saves with options to a stream, and leaves it open. */
  def save(stream: OutputStream, table: Any, options: CsvOptions): Unit =
    withLibrary(Output.save(stream)(new CsvWriter(Output.table(table), options.settings).write))

  /** Loads a table onto the heap. The file may be gzipped, or alone in a zip. A column is bool,
    * int64, uint64, float64 or text, as all its cells allow.
    *
    * @throws DamagedException if the file breaks the rules of its format
    * @throws NdbridgeException if it seems to need a [[CsvOptions]], or would take over a third of
    *   the heap
    * @throws StoreException if the file cannot be read
    */
  def load(path: Path): NdData = load(path, new CsvOptions)

  /** Loads from a path that is given as text. */
  def load(path: String): NdData = load(path, new CsvOptions)

  /** Loads the rest of a stream, and leaves it open. */
  def load(stream: InputStream): NdData = load(stream, new CsvOptions)

  /** Loads with options. */
  def load(path: Path, options: CsvOptions): NdData =
    withLibrary(Input.load(path)(CsvReader.read(_, options.settings)))

  /** Loads with options, from a path that is given as text. */
  def load(path: String, options: CsvOptions): NdData = load(NdFile.toPath(path), options)

  /** Loads the rest of a stream with options, and leaves it open. */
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
