package ndbridge.internal.arrays

import scala.reflect.ClassTag

/** Copies rows of `each` elements of `size` bytes from many parts, and widens what is packed. */
private final class Elements(all: Seq[Bytes], size: Int, each: Long) {
  private val data = all.toArray
  private val packed = data.map(_.packed.orNull)
  private val isPlain = packed.forall(_ == null)

  // The words of the parts that have the most usual width. Those are read at once.
  private val usual = packed.map(part => if (part == null || part.isFloat32) 0 else part.width)
  private val width = Seq(0, 1, 2, 4).maxBy(width => usual.count(_ == width))
  private def ofUsual[A >: Null: ClassTag](get: Packed => A): Array[A] =
    Array.tabulate(packed.length)(i => if (width > 0 && usual(i) == width) get(packed(i)) else null)
  private val (words, entries) = (ofUsual(_.words), ofUsual(_.entries))
  private val hasEntries = entries.exists(_ != null)

  def apply(parts: Array[Int], rows: Selection): Bytes = {
    val out = new BytesBuilder(rows.rows * each * size)
    if (each == 1 && rows.areSingle) copySingleElements(parts, rows.starts, out)
    else {
      warmCpuCache(parts, rows)
      if (isPlain) copyRuns(parts, rows, out) else widenRuns(parts, rows, out)
    }
    out.result()
  }

  private def element(part: Int, index: Long): Long =
    if (packed(part) != null) packed(part)(index.toInt) else data(part).integer(index * size, size)

  private def copySingleElements(parts: Array[Int], rows: Array[Long], out: BytesBuilder): Unit = {
    var done = 0
    while (done < rows.length) {
      val count = math.min(Packed.Slab, rows.length - done)
      out.integers(found(parts, rows, done, count), count, size)
      done += count
    }
  }

  /** Reads up to a slab of single elements, into an array that this thread will use again. */
  def found(parts: Array[Int], rows: Array[Long], first: Int, count: Int): Array[Long] = {
    val slab = Elements.slabs.get
    val (all, tables) = (words, entries)
    var i = 0
    while (i < count) {
      val part = parts(first + i)
      val row = rows(first + i)
      slab(i) =
        if (all(part) == null) element(part, row)
        else if (width == 1) all(part).asInstanceOf[Array[Byte]](row.toInt) & 0xffL
        else if (width == 2) all(part).asInstanceOf[Array[Short]](row.toInt) & 0xffffL
        else all(part).asInstanceOf[Array[Int]](row.toInt) & 0xffffffffL
      i += 1
    }
    i = 0
    if (hasEntries) while (i < count) {
      val table = tables(parts(first + i))
      if (table != null) slab(i) = table(slab(i).toInt)
      i += 1
    }
    slab
  }

  /** Reads the ends of each run in a short loop, in which the CPU overlaps the cache misses. */
  private def warmCpuCache(parts: Array[Int], rows: Selection): Unit = {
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

  private def copyRuns(parts: Array[Int], rows: Selection, out: BytesBuilder): Unit = {
    var run = 0
    while (run < parts.length) {
      out.append(data(parts(run)), rows.starts(run) * each * size, rows.lengths(run) * each * size)
      run += 1
    }
  }

  private def widenRuns(parts: Array[Int], rows: Selection, out: BytesBuilder): Unit = {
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
