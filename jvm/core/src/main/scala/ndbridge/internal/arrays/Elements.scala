package ndbridge.internal.arrays

import scala.reflect.ClassTag

/** Copies rows of `each` elements of `size` bytes from many parts, and widens what is packed. */
private final class Elements(all: Seq[Bytes], size: Int, each: Long) {
  private val data = all.toArray
  private val packed = data.map(_.packed.orNull)
  private val isPlain = packed.forall(_ == null)

  // Each part's words, if all are of that type. One loop then serves them all.
  private val (bytes, shorts, ints) = (words[Array[Byte]], words[Array[Short]], words[Array[Int]])
  private val entries =
    if (Seq(bytes, shorts, ints).forall(_ == null) || packed.forall(_.entries == null)) null
    else packed.map(_.entries)

  private def words[A: ClassTag]: Array[A] = {
    val found = packed.filter(part => part != null && !part.isFloat32).map(_.words).collect {
      case own: A => own
    }
    if (found.length == packed.length) found else null
  }

  def apply(parts: Array[Int], rows: Selection): Bytes = {
    val out = new BytesBuilder(rows.rows * each * size)
    if (each == 1 && rows.areSingle) singles(parts, rows.starts, out)
    else {
      touch(parts, rows)
      if (isPlain) copy(parts, rows, out) else widen(parts, rows, out)
    }
    out.result()
  }

  private def element(part: Int, index: Long): Long =
    if (packed(part) != null) packed(part)(index.toInt) else data(part).integer(index * size, size)

  private def singles(parts: Array[Int], rows: Array[Long], out: BytesBuilder): Unit = {
    var done = 0
    while (done < rows.length) {
      val count = math.min(Packed.Slab, rows.length - done)
      out.integers(found(parts, rows, done, count), count, size)
      done += count
    }
  }

  /** Up to a slab of single elements, in an array that this thread will use again. */
  def found(parts: Array[Int], rows: Array[Long], first: Int, count: Int): Array[Long] = {
    val slab = Elements.slabs.get
    val (b, s, w, tables) = (bytes, shorts, ints, entries)
    var i = 0
    if (b != null)
      while (i < count) { slab(i) = b(parts(first + i))(rows(first + i).toInt) & 0xffL; i += 1 }
    else if (s != null)
      while (i < count) { slab(i) = s(parts(first + i))(rows(first + i).toInt) & 0xffffL; i += 1 }
    else if (w != null)
      while (i < count) {
        slab(i) = w(parts(first + i))(rows(first + i).toInt) & 0xffffffffL; i += 1
      }
    else while (i < count) { slab(i) = element(parts(first + i), rows(first + i)); i += 1 }
    i = 0
    if (tables != null) while (i < count) {
      val table = tables(parts(first + i))
      if (table != null) slab(i) = table(slab(i).toInt)
      i += 1
    }
    slab
  }

  /** Reads the ends of each run in a short loop, in which the CPU overlaps the cache misses. */
  private def touch(parts: Array[Int], rows: Selection): Unit = {
    var sum = 0L
    var run = 0
    while (run < parts.length) {
      val first = rows.starts(run) * each
      val last = first + rows.lengths(run) * each - 1
      if (first <= last) sum += element(parts(run), first) + element(parts(run), last)
      run += 1
    }
    Elements.slabs.get()(0) = sum // or the compiler would drop the reads
  }

  private def copy(parts: Array[Int], rows: Selection, out: BytesBuilder): Unit = {
    var run = 0
    while (run < parts.length) {
      out.append(data(parts(run)), rows.starts(run) * each * size, rows.lengths(run) * each * size)
      run += 1
    }
  }

  private def widen(parts: Array[Int], rows: Selection, out: BytesBuilder): Unit = {
    val slab = Elements.slabs.get
    var run, filled = 0
    while (run < parts.length) {
      var at = rows.starts(run) * each
      val end = at + rows.lengths(run) * each
      while (at < end) {
        val count = math.min(end - at, (slab.length - filled).toLong).toInt
        data(parts(run)).load(at, count, size, slab, filled)
        at += count
        filled = (filled + count) % Packed.Slab
        if (filled == 0) out.integers(slab, slab.length, size)
      }
      run += 1
    }
    out.integers(slab, filled, size)
  }
}
private object Elements {
  private val slabs = ThreadLocal.withInitial[Array[Long]](() => new Array[Long](Packed.Slab))
}
