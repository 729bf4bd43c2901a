package ndbridge.internal.interop

import java.io.OutputStream
import java.util.zip.{CRC32, ZipEntry, ZipOutputStream}

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.{Disk, Source}

/** numpy's .npz: a zip with an npy file for each array. One with no name is called `arr_0`. */
object Npz {
  def read(archive: Archive): Node = {
    Input.checkSize(
      "unpacking it",
      archive.files.map(file => math.max(file.getSize, 0L).toDouble).sum
    )
    val arrays = Trees.dict(archive.files.map { file =>
      val data = archive.read(file)(Input.take(_, file.getSize))
      file.getName.stripSuffix(".npy") -> about(quoted(file.getName))(Npy.read(Source(data)))
    })
    if (ScipyMatrix.isIn(arrays)) ScipyMatrix.read(arrays)
    else if (arrays.names == Seq("arr_0")) arrays("arr_0")
    else arrays
  }

  /** Checks that npz can hold the node, and then gives the function that writes it. */
  def writer(node: Node): OutputStream => Unit = {
    val arrays = node match {
      case named: Named if ScipyMatrix.isIn(named) =>
        invalid("arrays named format, shape and data would be read as a sparse matrix; rename one")
      case named: Named => named.fields
      case _ => Vector("arr_0" -> node)
    }
    val matrix = arrays.map(_._2).collect { case sparse: Sparse if arrays.size == 1 => sparse }
    val files = matrix.headOption.fold(arrays)(ScipyMatrix.arrays).map { case (name, array) =>
      if (
        name.contains("\u0000") || name.contains("..") || name.startsWith("/") || name.length > 9999
      )
        invalid(s"${quoted(name.take(60))} is no safe name for a file in a zip")
      s"$name.npy" -> inColumn(name)(Npy.write(toDense(array)))
    }
    stream =>
      Disk.using(new ZipOutputStream(stream)) { zip =>
        for ((name, data) <- files) {
          // As `save_npz` and `savez` do, this deflates a matrix and stores named arrays.
          zip.putNextEntry(
            if (matrix.isEmpty) uncompressedEntry(name, data) else new ZipEntry(name)
          )
          Disk.write(data, zip)
        }
      }
  }

  private def toDense(node: Node): Dense = node match {
    case dense: Dense => dense
    case text: Text => NpyText.encode(text, Vector(text.rows))
    case Reshaped(text: Text, shape) => NpyText.encode(text, shape)
    case nullable: Nullable if nullable.nulls == 0 => toDense(nullable.inner)
    case _: Nullable => invalid("npz has no nulls; NdFile holds anything")
    case _ =>
      unsupported(
        s"npz holds dense arrays, or one sparse matrix alone, found a ${node.kind}; " +
          "NdFile holds anything"
      )
  }

  private def uncompressedEntry(name: String, data: Bytes): ZipEntry = {
    val (entry, checksum) = (new ZipEntry(name), new CRC32)
    data.buffers.foreach(checksum.update(_))
    entry.setMethod(ZipEntry.STORED)
    entry.setSize(data.size)
    entry.setCrc(checksum.getValue)
    entry
  }
}
