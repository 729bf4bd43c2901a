package ndbridge.internal.read

import java.lang.{Double => JDouble}
import java.util.stream.IntStream

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.read.FlagMap.Block
import ndbridge.internal.read.Hashes.{draw, hash}

/** Deals rows into parts by a hash: see "Splits" in FORMAT.md. */
object Split {
  def apply(source: Rows, fractions: Array[Double], seed: Long, key: Option[String]): Seq[Flags] = {
    if (!fractions.forall(_ >= 0) || math.abs(fractions.sum - 1) > 1e-9)
      invalid(
        "the fractions must not be negative, and must add up to 1, found " +
          fractions.mkString("[", ", ", "]")
      )
    val (rows, salt) = (source.rows, hash(1, seed))
    val lows = fractions.init.scanLeft(0.0)(_ + _).map(sum => math.ceil(sum * (1L << 53)).toLong)
    def partOf(code: Long) = Bytes.floor(lows, draw(salt, code))
    key match {
      case None =>
        val counts = Array.ofDim[Short](lows.length, FlagMap.blocks(rows))
        IntStream.range(0, counts(0).length).parallel.forEach { block =>
          val (first, found) = (block * Block, new Array[Int](lows.length))
          Bytes.times(math.min(Block, rows - first))(i => found(partOf(first + i)) += 1)
          for (part <- found.indices) counts(part)(block) = found(part).toShort
        }
        val highs = lows.tail :+ (1L << 53)
        lows.indices.map(part => Flags.Drawn(salt, lows(part), highs(part), counts(part)))
      case Some(name) =>
        checkKey(name, source.schema(name))
        val planes = FlagMap.planes(rows, BigInt(lows.length - 1).bitLength) { give =>
          source.scan(name) { (node, first) =>
            Bytes.times(node.rows)(row => give(first + row, partOf(keyOf(node, row))))
          }
        }
        lows.indices.map(Flags.Coded(planes, _))
    }
  }

  private def checkKey(name: String, column: ColumnType): Unit = column.logical match {
    case DenseOf(dtype, Seq()) if !dtype.isDecimal =>
    case _: TextOf =>
    case _ =>
      inColumn(name)(mismatch(s"a key must be text, bytes, a number or a time, found $column"))
  }

  private def keyOf(node: Node, row: Long): Long = node match {
    case Nullable(inner, valid) => if (valid.byte(row) == 0) Long.MinValue else keyOf(inner, row)
    case Dense(dtype, _, data) =>
      val bits = dtype.long(data, row)
      // Adding 0.0 turns -0.0 into 0.0, and doubleToLongBits makes every NaN the same.
      if (dtype.isFloat) JDouble.doubleToLongBits(Floats.decode(bits, dtype) + 0.0) else bits
    case text: Text =>
      val first = text.offsets.long(row)
      var sum = 0L
      Bytes.times(text.length(row))(i =>
        sum += hash(0, 256 * i + (text.data.byte(first + i) & 0xff))
      )
      sum
    case _ => unsupported(s"a ${node.kind} cannot be a key")
  }
}
