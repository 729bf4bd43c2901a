package ndbridge.internal.read

import java.lang.{Double => JDouble}
import java.util.stream.LongStream

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.read.Hashes.hash

/** Deals rows into parts by a hash: see "Splits" in FORMAT.md. */
object Split {
  def apply(source: Rows, fractions: Array[Double], seed: Long, key: Option[String]): Seq[Rows] = {
    if (!fractions.forall(_ >= 0) || math.abs(fractions.sum - 1) > 1e-9)
      invalid(
        "the fractions must not be negative, and must add up to 1, found " +
          fractions.mkString("[", ", ", "]")
      )
    val (ends, salt) = (fractions.scanLeft(0.0)(_ + _).tail, hash(1, seed))
    val parts = Array.fill(fractions.length)(LongStream.builder)
    def deal(row: Long, x: Long): Unit = {
      val fraction = (hash(salt, x) >>> 11).toDouble / (1L << 53)
      var part = 0
      while (part < parts.length - 1 && fraction >= ends(part)) part += 1
      parts(part).accept(row)
    }
    key match {
      case None => Rows.range(0, source.rows).forEach(row => deal(row, row))
      case Some(name) =>
        checkKey(name, source.schema(name))
        source.scan(name) { (node, first) =>
          Bytes.times(node.rows)(row => deal(first + row, keyOf(node, row)))
        }
    }
    parts.toVector.map(part => source.subset(part.build.toArray))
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
