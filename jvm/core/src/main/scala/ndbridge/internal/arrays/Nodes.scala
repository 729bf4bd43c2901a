package ndbridge.internal.arrays

import java.nio.CharBuffer
import java.nio.charset.{CharacterCodingException, StandardCharsets}

import ndbridge.internal.Errors._

/** An array as it is stored: one class for each kind of node in FORMAT.md. */
sealed abstract class Node {

  /** The name that messages use. Code tells nodes apart by their classes. */
  def kind: String
  def isColumn: Boolean = true
  def rows: Long = notColumn

  /** A view of consecutive rows. */
  def slice(start: Long, stop: Long): Node = notColumn

  /** Copies the selected rows, which must be in range. */
  def take(selection: Selection): Node = notColumn

  /** The bytes that these rows take. */
  def size(start: Long, stop: Long): Long = notColumn

  def mapChildren(change: Node => Node): Node = this

  def notColumn: Nothing = unsupported(s"expected a column of rows, found a $kind")
}

final case class Dense(dtype: DType, shape: Vector[Long], data: Bytes) extends Node {
  def kind: String = if (shape.isEmpty) "scalar" else "dense"
  def count: Long = data.size / dtype.size
  def isVector: Boolean = shape.size == 2 && dtype.isNumeric
  private def rowBytes = shape.tail.product * dtype.size

  override def isColumn: Boolean = shape.nonEmpty
  override def rows: Long = if (isColumn) shape.head else notColumn
  override def size(start: Long, stop: Long): Long = (stop - start) * rowBytes
  override def slice(start: Long, stop: Long): Dense =
    Dense(dtype, shape.updated(0, stop - start), data.slice(start * rowBytes, stop * rowBytes))
  override def take(selection: Selection): Dense =
    Dense(dtype, shape.updated(0, selection.rows), selection.copy(data, rowBytes))
}

object Dense {
  def flat(dtype: DType, data: Bytes): Dense = Dense(dtype, Vector(data.size / dtype.size), data)
}

/** A column in which each row is a run of some flat data. Offsets are longs that start at 0. */
sealed abstract class Runs extends Node {
  def offsets: Bytes
  def withOffsets(offsets: Bytes): Runs
  def length(row: Long): Long = offsets.long(row + 1) - offsets.long(row)
  override def rows: Long = offsets.size / 8 - 1

  protected def span(start: Long, stop: Long): (Bytes, Long, Long) =
    (Runs.rebased(offsets.slice(8 * start, 8 * stop + 8)), offsets.long(start), offsets.long(stop))
}

object Runs {
  def rebased(offsets: Bytes): Bytes = {
    val first = offsets.long(0)
    if (first == 0) offsets
    else {
      val out = new BytesBuilder(offsets.size)
      Bytes.slabs(offsets, 8) { (slab, count) =>
        var i = 0
        while (i < count) { slab(i) -= first; i += 1 }
        out.integers(slab, count, 8)
      }
      out.result()
    }
  }

  /** The offsets of `rows` rows that all have this length. */
  def even(rows: Long, length: Long): Bytes = Bytes.tabulate(rows + 1, 8)(_ * length)

  def ofLengths(rows: Long)(length: Long => Long): Bytes = {
    var total = 0L
    Bytes.tabulate(rows + 1, 8) { i =>
      if (i > 0) total += length(i - 1)
      total
    }
  }

  /** Whether the offsets never decrease. */
  def rise(offsets: Bytes): Boolean = {
    var rising = true
    var previous = Long.MinValue
    Bytes.slabs(offsets, 8) { (slab, count) =>
      var i = 1
      while (i < count && slab(i - 1) <= slab(i)) i += 1
      rising &= i == count && previous <= slab(0)
      previous = slab(count - 1)
    }
    rising
  }
}

/** Sparse rows in CSR form. `allDense`, that every row came dense, makes that the default view. */
final case class Sparse(
    offsets: Bytes,
    indices: Dense,
    values: Dense,
    width: Option[Long],
    allDense: Boolean = false
) extends Runs {
  def kind: String = "sparse"
  def withOffsets(offsets: Bytes): Sparse = copy(offsets = offsets)
  def index(entry: Long): Long = indices.dtype.long(indices.data, entry)

  override def size(start: Long, stop: Long): Long = 8 * (stop - start) +
    (offsets.long(stop) - offsets.long(start)) * (indices.dtype.size + values.dtype.size)
  override def slice(start: Long, stop: Long): Sparse = {
    val (cut, first, last) = span(start, stop)
    Sparse(cut, indices.slice(first, last), values.slice(first, last), width, allDense)
  }
  override def take(selection: Selection): Sparse = {
    val (taken, entries) = selection.through(offsets)
    Sparse(taken, indices.take(entries), values.take(entries), width, allDense)
  }

  /** What is wrong with the indices, if anything. */
  def fault: Option[String] = {
    val shares = (indices.count >> 18).toInt + 1
    val faults = new Array[Option[String]](shares)
    Parallel.times(shares)(i => faults(i) = faultInRows(rows * i / shares, rows * (i + 1) / shares))
    faults.collectFirst { case Some(fault) => fault }
  }

  private def faultInRows(start: Long, stop: Long): Option[String] = {
    val limit = width.getOrElse(0L)
    var at = offsets.long(start)
    val last = offsets.long(stop)
    val slab = new Array[Long](math.min(last - at, Packed.Slab.toLong).toInt)
    var row = start
    var rowEnd = at
    var previous = -1L
    while (at < last) {
      val count = math.min(last - at, Packed.Slab.toLong).toInt
      indices.data.load(at, count, indices.dtype.size, slab, 0)
      var i = 0
      while (i < count) {
        while (rowEnd == at + i) { row += 1; rowEnd = offsets.long(row); previous = -1 }
        val end = math.min(count.toLong, rowEnd - at).toInt
        while (i < end) {
          if (slab(i) <= previous || slab(i) >= limit) return Some(Sparse.fault(slab(i), limit))
          previous = slab(i)
          i += 1
        }
      }
      at += count
    }
    None
  }
}

object Sparse {
  def fault(index: Long, width: Long): String =
    if (index < 0 || index >= width)
      s"sparse indices must lie within the width $width, found $index"
    else "sparse indices must be sorted and unique within each row"

  def blank(rows: Long, dtype: DType, width: Option[Long]): Sparse = {
    val indices = Dense.flat(DType.Int32, Bytes.empty)
    Sparse(Runs.even(rows, 0), indices, Dense.flat(dtype, Bytes.empty), width)
  }
}

sealed abstract class TextKind(val name: String)

object TextKind {
  case object Utf8 extends TextKind("text")
  case object Binary extends TextKind("bytes")
  def find(name: String): Option[TextKind] = Seq[TextKind](Utf8, Binary).find(_.name == name)
}

abstract class Text extends Runs {
  def content: TextKind
  def data: Bytes
  def kind: String = content.name
  def withOffsets(offsets: Bytes): Text = Text(content, offsets, data)
  def phrase(row: Long): Phrase = new Phrase(this.row(row))

  def row(row: Long): Array[Byte] = {
    val array = new Array[Byte](Math.toIntExact(length(row)))
    data.read(offsets.long(row), array, 0, array.length)
    array
  }

  override def size(start: Long, stop: Long): Long =
    8 * (stop - start) + offsets.long(stop) - offsets.long(start)
  override def slice(start: Long, stop: Long): Text = {
    val (cut, first, last) = span(start, stop)
    Text(content, cut, data.slice(first, last))
  }
  override def take(selection: Selection): Text = {
    val (taken, bytes) = selection.through(offsets)
    Text(content, taken, bytes.copy(data, 1))
  }
}

object Text {
  private final class Plain(val content: TextKind, val offsets: Bytes, val data: Bytes) extends Text
  def apply(content: TextKind, offsets: Bytes, data: Bytes): Text =
    new Plain(content, offsets, data)

  def utf8(text: String): Array[Byte] =
    try {
      val encoded = StandardCharsets.UTF_8.newEncoder.encode(CharBuffer.wrap(text))
      java.util.Arrays.copyOf(encoded.array, encoded.limit)
    } catch {
      case _: CharacterCodingException => invalid("a lone surrogate cannot be stored as UTF-8")
    }
}

final case class Lists(offsets: Bytes, item: Node) extends Runs {
  def kind: String = "list"
  def withOffsets(offsets: Bytes): Lists = copy(offsets = offsets)

  def longest: Long = {
    var most = 0L
    Bytes.times(rows)(row => most = math.max(most, length(row)))
    most
  }

  override def mapChildren(change: Node => Node): Lists = Lists(offsets, change(item))
  override def size(start: Long, stop: Long): Long =
    8 * (stop - start) + item.size(offsets.long(start), offsets.long(stop))
  override def slice(start: Long, stop: Long): Lists = {
    val (cut, first, last) = span(start, stop)
    Lists(cut, item.slice(first, last))
  }
  override def take(selection: Selection): Lists = {
    val (taken, items) = selection.through(offsets)
    Lists(taken, item.take(items))
  }
}

sealed abstract class Named extends Node {
  def fields: Vector[(String, Node)]
  private lazy val byName = fields.toMap
  def names: Vector[String] = fields.map(_._1)
  def apply(name: String): Node = byName.getOrElse(name, noColumn(name, names))
}

final case class Struct(fields: Vector[(String, Node)], override val rows: Long) extends Named {
  def kind: String = "struct"

  def mapFields(change: (String, Node) => Node): Struct =
    Struct(fields.map { case (name, node) => name -> inColumn(name)(change(name, node)) }, rows)

  override def mapChildren(change: Node => Node): Struct = mapFields((_, node) => change(node))
  override def size(start: Long, stop: Long): Long = fields.map(_._2.size(start, stop)).sum
  override def slice(start: Long, stop: Long): Struct =
    mapChildren(_.slice(start, stop)).copy(rows = stop - start)
  override def take(selection: Selection): Struct =
    mapChildren(_.take(selection)).copy(rows = selection.rows)
}

final case class Dict(fields: Vector[(String, Node)]) extends Named {
  def kind: String = "dict"
  override def isColumn: Boolean = false
}

final case class Nullable(inner: Node, valid: Bytes) extends Node {
  def kind: String = inner.kind

  lazy val nulls: Long = {
    var count = 0L
    Bytes.slabs(valid, 1) { (flags, length) =>
      var i, present = 0
      while (i < length) { present += ((flags(i) | -flags(i)) >>> 63).toInt; i += 1 }
      count += length - present
    }
    count
  }

  override def rows: Long = valid.size
  override def mapChildren(change: Node => Node): Nullable = Nullable(change(inner), valid)
  override def size(start: Long, stop: Long): Long = stop - start + inner.size(start, stop)
  override def slice(start: Long, stop: Long): Nullable =
    Nullable(inner.slice(start, stop), valid.slice(start, stop))
  override def take(selection: Selection): Nullable =
    Nullable(inner.take(selection), selection.copy(valid, 1))
}

final case class Sequence(which: Array[Int], parts: Vector[Node]) extends Node {
  def kind: String = "sequence"

  /** Each item's row in its part. */
  lazy val positions: Array[Int] = {
    val used = new Array[Int](parts.size)
    which.map { part =>
      used(part) += 1
      used(part) - 1
    }
  }

  override def rows: Long = which.length.toLong
  override def slice(start: Long, stop: Long): Sequence = {
    val items = (start.toInt until stop.toInt).groupBy(which(_)).toVector.sortBy(_._1)
    val kept = items.map { case (part, in) =>
      if (!parts(part).isColumn) parts(part)
      else parts(part).slice(positions(in.head).toLong, positions(in.last) + 1L)
    }
    Sequence(which.slice(start.toInt, stop.toInt).map(items.map(_._1).zipWithIndex.toMap), kept)
  }
}

final case class Reshaped(item: Runs, shape: Vector[Long]) extends Node {
  def kind: String = s"${item.kind} array of shape ${shape.mkString("[", ", ", "]")}"
  override def isColumn: Boolean = false
}
