package ndbridge.internal.spark

import java.io.{ByteArrayInputStream, DataInputStream}
import java.util.{Base64, BitSet}
import java.util.stream.LongStream
import java.util.zip.InflaterInputStream

import scala.util.Try

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.format.Disk
import ndbridge.internal.read.ShardReader
import ndbridge.internal.table.Shard

/** A shard's rows in a scan: all, or those in Python's `bitmap` (base64 of zlib of bits). */
final case class ShardRows(shard: Shard, bitmap: String) {
  def count: Long = kept.fold(shard.rows)(_.cardinality.toLong)

  /** Reads the rows. `numbered` names a column of row numbers to add, and gives the first. With
    * `countsAll`, the rows that are not kept have numbers too.
    */
  def tables(
      reader: ShardReader,
      columns: Seq[String],
      numbered: Option[(String, Long)],
      countsAll: Boolean
  ): Iterator[Struct] = {
    val tables = reader.stream(columns.filterNot(numbered.map(_._1).contains), kept)
    numbered.fold(tables) { case (name, first) =>
      val places = kept
        .filter(_ => countsAll)
        .fold(LongStream.range(0, shard.rows))(_.stream.asLongStream)
        .iterator
      tables.map { table =>
        val numbers =
          Dense.flat(DType.Int64, Bytes.tabulate(table.rows, 8)(_ => first + places.nextLong()))
        table.copy(table.fields :+ (name -> numbers))
      }
    }
  }

  private def kept: Option[BitSet] = Some(bitmap).filter(_.nonEmpty).map { text =>
    def decoded = {
      val bits = new Array[Byte]((Math.toIntExact(shard.rows) + 7) >>> 3)
      val packed = new ByteArrayInputStream(Base64.getDecoder.decode(text))
      Disk.using(new DataInputStream(new InflaterInputStream(packed))) { stream =>
        stream.readFully(bits)
        Some(BitSet.valueOf(bits)).filter(_.length <= shard.rows && stream.read() < 0)
      }
    }
    Try(decoded).toOption.flatten
      .getOrElse(
        invalid(s"_kept must have a bit for each of the ${shard.rows} rows of ${shard.path}")
      )
  }
}

object ShardRows {

  /** Pairs shards with their bitmaps. If there are `bitmaps`, it drops the shards without one. */
  def of(shards: Vector[Shard], bitmaps: Option[Map[String, String]]): Vector[ShardRows] =
    bitmaps.fold(shards.map(ShardRows(_, ""))) { named =>
      for (path <- named.keySet -- shards.map(_.path))
        invalid(s"_kept names ${quoted(path)}, which is no shard of the partitions that are read")
      shards.flatMap(shard => named.get(shard.path).map(ShardRows(shard, _)))
    }
}
