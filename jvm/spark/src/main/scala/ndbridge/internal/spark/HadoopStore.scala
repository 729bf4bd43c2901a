package ndbridge.internal.spark

import java.io.{FileNotFoundException, IOException}

import scala.language.existentials
import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.arrays.Bytes
import ndbridge.internal.format.{Disk, Source}
import ndbridge.internal.stores.{Entry, Store}
import org.apache.hadoop.fs.{FSDataOutputStream, FileSystem, Path}

/** A dataset on one of Hadoop's file systems, with the cluster's own credentials. */
final class HadoopStore(fs: FileSystem, root: Path) extends Store {
  val location: String = root.toString
  override def isAcrossNetwork: Boolean = fs.getUri.getScheme != "file"

  def list(folder: String): Map[String, Entry] = storage(s"list $location/$folder") {
    try
      fs.listStatus(resolve(folder))
        .map(s => s.getPath.getName -> Entry(s.getLen, s.getModificationTime))
        .toMap
    catch { case _: FileNotFoundException => Map.empty }
  }

  def size(path: String): Option[Long] = storage(s"read $location/$path") {
    try Some(fs.getFileStatus(resolve(path)).getLen)
    catch { case _: FileNotFoundException => None }
  }

  def open(path: String): Source = new Source {
    private val status = storage(s"read $location/$path")(fs.getFileStatus(resolve(path)))
    def size: Long = status.getLen
    def read(start: Long, stop: Long): Bytes = storage(s"read $location/$path") {
      Disk.using(fs.open(status.getPath)) { stream =>
        var position = start
        Source.readFully(stop - start) { buffer =>
          val count = buffer.remaining
          stream.readFully(position, buffer.array, buffer.position(), count)
          buffer.position(buffer.limit)
          position += count
          count
        }
      }
    }
  }

  def put(path: String, data: Bytes): Unit =
    storage(s"write $location/$path")(write(fs.create(resolve(path), false), data))

  def putIfAbsent(path: String, data: Bytes): Boolean = storage(s"write $location/$path") {
    def unlessThere(create: => FSDataOutputStream) =
      try {
        write(create, data)
        true
      } catch { case _: IOException if fs.exists(resolve(path)) => false }
    if (fs.hasPathCapability(root, HadoopStore.Conditional)) {
      val builder = fs.createFile(resolve(path))
      builder.must(HadoopStore.Conditional, true)
      unlessThere(builder.build())
    } else if (root.toUri.getScheme == "gs") unlessThere(fs.create(resolve(path), false))
    else if (HadoopStore.renamesAtomically(root.toUri.getScheme)) renameInto(path, data)
    else Store.noConditionalPut(location) // whose check for an existing file is a separate step
  }

  def publish(path: String, data: Bytes): Unit = storage(s"write $location/$path") {
    if (!renameInto(path, data)) throw new IOException("the rename was refused")
  }

  // Not one step on HDFS. No vacuum runs through Hadoop, and readers allow for a torn hint.
  def replace(path: String, data: Bytes): Unit =
    storage(s"write $location/$path")(write(fs.create(resolve(path), true), data))

  private def renameInto(path: String, data: Bytes): Boolean = {
    val scratch = Store.newScratchPath()
    try {
      put(scratch, data)
      // Hadoop says false for most failures, and only one of them means that a rival won.
      fs.rename(
        resolve(scratch),
        resolve(path)
      ) || (if (fs.exists(resolve(path))) false
            else throw new IOException("the rename was refused"))
    } finally Try(delete(scratch))
  }

  def delete(path: String): Unit =
    storage(s"delete $location/$path")(fs.delete(resolve(path), false))

  def sync(folder: String): Unit = ()

  private def resolve(path: String) = if (path.isEmpty) root else new Path(root, path)

  private def write(stream: FSDataOutputStream, data: Bytes): Unit = Disk.using(stream) { _ =>
    Disk.write(data, stream)
    if (stream.hasCapability("hsync")) stream.hsync()
  }
}

object HadoopStore {
  private val Conditional = "fs.option.create.conditional.overwrite"
  private val renamesAtomically = Set("hdfs", "viewfs", "webhdfs", "swebhdfs", "abfs", "abfss")
}
