package ndbridge.internal.interop

import java.io.InputStream
import java.util.Collections
import java.util.zip.{CRC32, CheckedInputStream, ZipEntry, ZipFile}

import ndbridge.internal.Errors._
import ndbridge.internal.format.Disk.using

/** Reads the files in a zip, and checks their sizes and checksums, which `ZipFile` does not. */
final class Archive(zip: ZipFile) {
  val files: Vector[ZipEntry] = {
    val all =
      try Collections.list[ZipEntry](zip.entries.asInstanceOf[java.util.Enumeration[ZipEntry]])
      catch {
        case _: IllegalArgumentException => damaged("a name or a comment in it is not UTF-8")
      }
    def isLeftByMacOs(name: String) = name.startsWith("__MACOSX/") || name.endsWith(".DS_Store")
    Vector.tabulate(all.size)(all.get).filterNot(e => e.isDirectory || isLeftByMacOs(e.getName))
  }

  /** Finds the file of that name, or the only file if no name is given. */
  def choose(name: Option[String]): ZipEntry = {
    def found = s"${files.size} files, ${listed(files.take(20).map(_.getName))}"
    name match {
      case Some(name) =>
        files
          .find(_.getName == name)
          .getOrElse(notFound(s"${quoted(name)} is not among its $found"))
      case None if files.size == 1 => files.head
      case None =>
        invalid(s"the zip has $found; unpack it, or for IDX give IdxFile.load the name of one")
    }
  }

  def read[A](file: ZipEntry)(body: InputStream => A): A = about(quoted(file.getName)) {
    Input.checkSize("unpacking it", file.getSize.toDouble)
    def wrongSize() = damaged(s"it does not have the ${file.getSize} bytes that the zip claims")
    using(new CheckedInputStream(zip.getInputStream(file), new CRC32)) { checked =>
      val counted = new CountingStream(checked, total => if (total > file.getSize) wrongSize())
      val result = body(counted)
      Input.blocks(counted, Long.MaxValue)((_, _) => ())
      if (counted.total != file.getSize) wrongSize()
      if (checked.getChecksum.getValue != file.getCrc) damaged("it fails its checksum")
      result
    }
  }
}
