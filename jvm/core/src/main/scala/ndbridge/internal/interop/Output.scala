package ndbridge.internal.interop

import java.io.{BufferedOutputStream, OutputStream}
import java.nio.channels.Channels
import java.nio.file.Path
import java.util.zip.GZIPOutputStream

import ndbridge.NdData
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Named, Struct, Trees}
import ndbridge.internal.format.{Disk, Signatures}

/** Saves a file of another format to a path or a stream. `write` may close the stream that it gets. */
object Output {

  /** Replaces the file in one step. */
  def save(path: Path, saver: String)(write: OutputStream => Unit): Unit = {
    Signatures.checkName(path.toString, saver)
    Disk.replaceWith(path)(channel =>
      Disk.using(keptOpen(Channels.newOutputStream(channel)))(write)
    )
  }

  /** Replaces the file in one step, through gzip if its name ends in .gz. */
  def saveAsNamed(path: Path, saver: String)(write: OutputStream => Unit): Unit =
    save(path, saver) { out =>
      if (!path.toString.endsWith(".gz")) write(out)
      else Disk.using(new BufferedOutputStream(new GZIPOutputStream(out)))(write)
    }

  def save(stream: OutputStream)(write: OutputStream => Unit): Unit =
    storage("write to the stream")(Disk.using(keptOpen(stream))(write))

  /** Converts a value to a table. An array without a name becomes the column `features`. */
  def table(value: Any): Struct = NdData.toNode(value) match {
    case named: Named if named.fields.isEmpty => invalid("the table has no columns")
    case named: Named => Trees.table(named)
    case array => Trees.table(Trees.dict(Vector("features" -> array)))
  }

  private def keptOpen(stream: OutputStream): OutputStream =
    new BufferedOutputStream(stream, 1 << 16) { override def close(): Unit = flush() }
}
