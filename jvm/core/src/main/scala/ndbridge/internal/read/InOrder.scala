package ndbridge.internal.read

import ndbridge.internal.arrays._
import ndbridge.internal.format.{Compress, Dictionary}

/** Copies a window's column of single values into the order of its batches.
  *
  * One whole column of narrow words fits in the CPU's cache. A batch at a time, each value of a
  * wide table would be fetched from memory on its own.
  */
private final class InOrder(places: Array[Long], room: Room) {
  type Slice[A] = (Int, Int) => A

  /** Gives the column's rows between two positions, or None if it is of another kind or too large. */
  def apply(parts: Vector[Node]): Option[Slice[Node]] = parts.head match {
    case _ if parts.exists(_.isInstanceOf[Nullable]) =>
      for (inner <- apply(parts.map(Nulls.inner)); valid <- elements(parts.map(Nulls.valid), 1))
        yield (from, until) => Nullable(inner(from, until), valid(from, until))
    case Dense(dtype, Seq(_), _) if dtype.size <= 8 =>
      elements(parts.collect { case dense: Dense => dense.data }, dtype.size).map {
        data => (from, until) => Dense.flat(dtype, data(from, until))
      }
    case text: SharedText =>
      val coded = parts.collect { case SharedText.Coded(phrases, codes) => phrases -> codes }
      if (coded.size == parts.size) phrases(text.content, coded) else None
    case _ => None
  }

  private def elements(parts: Vector[Bytes], size: Int): Option[Slice[Bytes]] = {
    val dictionary = new Dictionary(Array.empty)
    def coded = Compress.unlessUnfit {
      // A part that has a dictionary needs only its entries looked up.
      val listed = parts.map(_.packed.filter(_.entries != null))
      val tables = listed.flatten.map(_.entries).distinct.map(table => table -> table.clone).toMap
      tables.values.foreach(table => dictionary.toCodes(table, table.length))
      val recoded = parts.zip(listed).map { case (part, own) =>
        own.fold(part)(p =>
          Bytes.later(new Packed(p.words, p.width, size, tables(p.entries), false, room))
        )
      }
      shorts(recoded, size)((slab, n, part) =>
        if (listed(part).isEmpty) dictionary.toCodes(slab, n)
      )
    }
    def entries = Array.tabulate(dictionary.length)(dictionary.entry)
    val packed = shorts(parts, size)((_, _, _) => ())
      .map(new Packed(_, 2, size, null, false, room))
      .orElse(coded.flatten.map(new Packed(_, 2, size, entries, false, room)))
      .orElse(longs(parts, size).map(new Packed(_, 8, size, null, false, room)))
    packed.map { words => (from, until) =>
      val out = Heap.allocate((until - from) * size)
      words.widen(from, until - from, out, 0)
      Bytes.whole(out)
    }
  }

  private def phrases(content: TextKind, parts: Vector[(Array[Phrase], Bytes)]) = {
    val tables = parts.map(_._1).distinct
    val firsts = tables.zip(tables.scanLeft(0)(_ + _.length)).toMap
    val found = shorts(parts.map(_._2), 4) { (slab, count, part) =>
      val first = firsts(parts(part)._1)
      var i = 0
      while (i < count) { slab(i) += first; i += 1 }
    }
    found.map[Slice[Node]] { codes =>
      val all = tables.toArray.flatten
      (from, until) => {
        val rows = new Array[Phrase](until - from)
        var i = 0
        while (i < rows.length) { rows(i) = all(codes(from + i) & 0xffff); i += 1 }
        new SharedText(content, rows, None, Heap)
      }
    }
  }

  /** The picked words, if `recode` brings all below 2^16. It gets a slab, its length and its part. */
  private def shorts(parts: Vector[Bytes], size: Int)(
      recode: (Array[Long], Int, Int) => Unit
  ): Option[Array[Short]] = {
    val all = new Array[Short]((parts.map(_.size).sum / size).toInt)
    var at = 0
    var bits = 0L
    for (part <- parts.indices if bits >>> 16 == 0) Bytes.slabs(parts(part), size) {
      (slab, count) =>
        recode(slab, count, part)
        val first = at
        var used = bits
        var i = 0
        while (i < count) { all(first + i) = slab(i).toShort; used |= slab(i); i += 1 }
        at += count
        bits = used
    }
    if (bits >>> 16 != 0 || !room.reserve(2L * places.length)) None
    else {
      val picked = new Array[Short](places.length)
      var i = 0
      while (i < picked.length) { picked(i) = all(places(i).toInt); i += 1 }
      Some(picked)
    }
  }

  private def longs(parts: Vector[Bytes], size: Int): Option[Array[Long]] =
    if (!room.reserve(8L * places.length)) None
    else {
      val firsts = parts.scanLeft(0)((sum, part) => sum + (part.size / size).toInt)
      val all = new Array[Long](firsts.last)
      for (i <- parts.indices) parts(i).load(0, firsts(i + 1) - firsts(i), size, all, firsts(i))
      Some(RowMap.mapped(places)(place => all(place.toInt)))
    }
}
