package ndbridge.internal.read

import java.util.BitSet
import java.util.stream.IntStream

import ndbridge.internal.Errors._
import ndbridge.internal.arrays._
import ndbridge.internal.read.FlagMap.Block
import ndbridge.internal.read.Hashes.{draw, hash}
import ndbridge.internal.table.History

/** Deals rows into parts by a hash: see "Splits" in FORMAT.md. */
object Split {
  private val Buckets = 1 << 16
  private val Negligible = 1e-6 // the chance that keys which no split chose are taken for a part

  def apply(
      source: Rows,
      recipe: Recipe,
      view: ReadView,
      fractions: Array[Double],
      seed: Long,
      key: Option[String]
  ): Seq[(Flags, Draw)] = {
    if (!fractions.forall(_ >= 0) || math.abs(fractions.sum - 1) > 1e-6)
      invalid(
        "the fractions must not be negative, and must add up to 1, found " +
          fractions.mkString("[", ", ", "]")
      )
    val whole = recipe.draws.find(_.isBy(key, seed)).getOrElse(Draw(key, seed, 0, 1L << 53))
    val (rows, salt, width) = (source.rows, hash(1, seed), whole.high - whole.low)
    val sums = fractions.init.scanLeft(0.0)(_ + _)
    val lows = sums.map(sum => math.min(whole.low + math.ceil(sum * width).toLong, whole.high))
    val parts = lows.zip(lows.tail :+ whole.high).map(ends => Draw(key, seed, ends._1, ends._2))
    val flags = key match {
      case None =>
        checkNumbersAreSteady(source.readers.head, recipe)
        val counts = Array.ofDim[Short](lows.length, FlagMap.blocks(rows))
        IntStream.range(0, counts(0).length).parallel.forEach { block =>
          val (first, found) = (block * Block, new Array[Int](lows.length))
          Bytes.times(math.min(Block, rows - first)) { i =>
            found(Bytes.floor(lows, draw(salt, first + i))) += 1
          }
          for (part <- found.indices) counts(part)(block) = found(part).toShort
        }
        parts.indices.map(n => Flags.Drawn(salt, parts(n).low, parts(n).high, counts(n)))
      case Some(name) =>
        val dtype = inColumn(name)(keyType(source.schema(name), view.conversion.dtypes.get(name)))
        val (seen, size) = (new BitSet, (math.max(width, 1) + Buckets - 1) / Buckets)
        val planes = FlagMap.planes(rows, BigInt(lows.length - 1).bitLength) { give =>
          source.scan(Seq(name)) { (table, first) =>
            val keys = dtype.foldLeft(table(name))(Cast(_, _))
            Bytes.times(keys.rows) { row =>
              val found = draw(salt, keyOf(keys, row))
              seen.set(((found - whole.low) / size).toInt)
              give(first + row, Bytes.floor(lows, found))
            }
          }
        }
        checkHasNoGap(seen, name, seed)
        parts.indices.map(Flags.Coded(planes, _))
    }
    flags.zip(parts)
  }

  private def checkNumbersAreSteady(reader: Reader, recipe: Recipe): Unit = {
    def refuse(cause: String) = invalid(
      s"a split with no key goes by row numbers, and $cause, which puts test rows into training; " +
        "give a key, such as the name of an id column"
    )
    if (recipe.isPicked) refuse("in a filter, a list of rows or a concat, those may move or repeat")
    if (reader.settings.isUnpinned && !History.hasSteadyNumbers(reader.manifest))
      refuse("those of this table move from version to version")
  }

  /** Throws if the keys' draws leave a gap that is no chance. */
  private def checkHasNoGap(seen: BitSet, key: String, seed: Long): Unit = {
    val taken = seen.stream.toArray
    val gap = (taken :+ Buckets).zip(-1 +: taken).map(ends => ends._1 - ends._2 - 1).max
    if (
      (taken.length + 1) * math.pow(1 - gap.toDouble / Buckets, taken.length.toDouble) < Negligible
    )
      invalid(
        s"these rows were already split by the values of ${quoted(key)} with the seed $seed, so " +
          "the new parts would be lopsided or empty; give another seed"
      )
  }

  /** The type that a key is hashed in, where the stored one would make its part depend on it. */
  private def keyType(column: ColumnType, shown: Option[String]): Option[DType] =
    column.logical match {
      case DenseOf(dtype, Seq())
          if dtype.isFloat || dtype.scale > 0 || dtype.isTime && !dtype.name.matches(
            ".*\\[(D|us)]"
          ) =>
        val wanted = if (dtype.isTime) dtype.name.takeWhile(_ != '[') + "[us]" else "int64"
        shown
          .filter(_.matches("u?int\\d+|.*\\[us]"))
          .map(DType.named)
          .orElse(
            mismatch(
              s"the key is $dtype, and the same values in another type would go to other parts; " +
                s"open the dataset with the dtype ${quoted(wanted)} for it, or choose another key"
            )
          )
      case DenseOf(_, Seq()) => None
      case _: TextOf => None
      case _ => mismatch(s"a key must be text, bytes, a number or a time, found $column")
    }

  private def keyOf(node: Node, row: Long): Long = node match {
    case Nullable(inner, valid) => if (valid.byte(row) == 0) Long.MinValue else keyOf(inner, row)
    case Dense(dtype, _, data) if dtype.size > 8 =>
      val (low, high) = (data.long(2 * row), data.long(2 * row + 1))
      if (high == low >> 63) low else low + hash(0, high)
    case Dense(dtype, _, data) => dtype.long(data, row)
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
