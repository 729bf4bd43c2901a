package ndbridge.internal.format

import ndbridge.shaded.jackson.databind.JsonNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, DType, Packed, Parallel}

/** Reads an encoded tensor, decoding only the chunks that a range of rows covers. */
final class EncodedTensor(stored: Tensor, spec: JsonNode, space: Space)
    extends Tensor(stored.name, spec) {
  private val ChunksForAThread = 16
  private val ChunksInAPiece = 256
  private val count = size / dtype.size
  private val step = Json.count(spec, "chunk_elements", Planes.MaxWords.toLong)
  private val key = new Object // not this tensor, which would keep its file mapped
  private var entries = Option.empty[Tensor]
  private val starts = {
    val sizes = Json.list(spec, "chunk_sizes")
    val fits = step > 0 && sizes.size == (count + step - 1) / step
    if (!fits || !sizes.forall(n => Json.isCount(n, Int.MaxValue) && n.asInt >= 4))
      damaged(s"$label has the wrong chunks for its shape")
    sizes.scanLeft(0L)(_ + _.asLong).toArray
  }
  if (stored.dtype != DType.UInt8 || stored.shape != Vector(starts.last))
    damaged(s"$label must be the bytes of its chunks")

  private val encoding = Json.text(spec, "encoding")
  private val (isCoded, isFloat32) = (encoding == "dictionary", encoding == Float32.name)
  private val isDelta = encoding == Delta.name
  if (!(encoding == Bits.name || isDelta || isCoded || isFloat32 && dtype == DType.Float64))
    damaged(s"$label cannot have the encoding ${quoted(encoding.take(60))}")

  def findDictionary(tensors: Map[String, Tensor]): Unit = if (isCoded) {
    entries = tensors.get(Json.text(spec, "dictionary")).filter {
      case chained: EncodedTensor if chained.isCoded => false
      case found =>
        found.dtype == dtype && found.shape.size == 1 && found.shape.head <= Dictionary.MaxEntries
    }
    if (entries.isEmpty) damaged(s"$label has no dictionary that fits it")
  }

  /** Decodes a range, which stays packed if that saves memory and the heap has room. */
  protected def bytes(from: Long, until: Long): Bytes = about(label) {
    val read = new Read(from / dtype.size, until / dtype.size)
    if (read.staysPacked) read.packed else read.widened
  }

  /** One read of the elements from `first` until `end`. */
  private final class Read(first: Long, end: Long) {
    private val size = dtype.size
    private val numbers = (first / step).toInt until ((end + step - 1) / step).toInt
    private val table = entries.map(t => Recent(key, 8 * t.shape.head)(readAsLongs(t))).orNull
    private val chunks = {
      val base = starts(numbers.head)
      val data = stored.rows(base, starts(numbers.last + 1))
      numbers.map { n =>
        val (own, length) = (data.slice(starts(n) - base, starts(n + 1) - base), count - n * step)
        val planes = if (isCoded || isFloat32) 4 else size
        new Chunk(own, math.min(step, length).toInt, planes, if (isDelta) size else 0)
      }
    }
    private val width = if (isDelta) size else if (isFloat32) 4 else chunks.map(_.width).max

    def staysPacked: Boolean = Packed.fits(end - first, width, size, table, space)

    def packed: Bytes = {
      val words = Packed.words(width, (end - first).toInt)
      inParallel(numbers) { (share, scratch) =>
        for (number <- share) decode(number, words, (startOf(number) - first).toInt, scratch)
      }
      Bytes.later(new Packed(words, width, size, table, isFloat32, space))
    }

    def widened: Bytes = Bytes(numbers.grouped(ChunksInAPiece).toVector.map { piece =>
      val out = space.allocate((startOf(piece.last + 1) - startOf(piece.head)).toInt * size)
      inParallel(piece) { (share, scratch) =>
        val words = Packed.words(width, math.min(step, end - first).toInt)
        val elements = new Packed(words, width, size, table, isFloat32, space)
        for (number <- share) {
          decode(number, words, 0, scratch)
          elements.widen(
            0,
            wantedCount(number),
            out,
            (startOf(number) - startOf(piece.head)).toInt * size
          )
        }
      }
      out
    })

    private def startOf(number: Int): Long = math.min(math.max(number * step, first), end)
    private def wantedCount(number: Int): Int = (startOf(number + 1) - startOf(number)).toInt

    private def inParallel(
        all: IndexedSeq[Int]
    )(body: (Seq[Int], Chunk.Scratch) => Unit): Unit = {
      val shares = all.grouped(ChunksForAThread).toVector
      Parallel.times(shares.size)(i => Chunk.withScratch(body(shares(i), _)))
    }

    /** Puts the chunk's wanted words into the array. */
    private def decode(number: Int, words: AnyRef, at: Int, scratch: Chunk.Scratch): Unit = {
      val chunk = chunks(number - numbers.head)
      def unpack(out: AnyRef, at: Int): AnyRef = {
        chunk.unpack(out, at, scratch)
        if (isCoded && chunk.exceeds(out, at, table.length - 1))
          damaged(s"a code lies past the dictionary's ${table.length} entries")
        if (isFloat32 && chunk.hasNaN(out, at)) damaged("the encoding float32 cannot hold NaN")
        out
      }
      if (wantedCount(number) == chunk.count) unpack(words, at)
      else {
        def anew = unpack(Packed.words(width, chunk.count), 0)
        // After a small read, the next is likely to want the rest of its chunk.
        val whole =
          if (2 * (end - first) > step) unpack(scratch.words(width), 0)
          else Recent((key, number, width), chunk.count.toLong * width)(anew)
        System.arraycopy(
          whole,
          (startOf(number) - number * step).toInt,
          words,
          at,
          wantedCount(number)
        )
      }
    }
  }

  private def readAsLongs(tensor: Tensor): Array[Long] = {
    val all = new Array[Long](tensor.shape.head.toInt)
    tensor.whole.load(0, all.length, dtype.size, all, 0)
    all
  }
}
