package ndbridge.internal.format

import java.nio.ByteBuffer
import java.util.Arrays
import java.util.stream.IntStream

import scala.util.Try

import com.fasterxml.jackson.databind.JsonNode
import ndbridge.internal.Errors._
import ndbridge.internal.arrays.{Bytes, DType}

/** Reads an encoded tensor, decoding only the chunks that a range of rows covers. */
final class EncodedTensor(stored: Tensor, spec: JsonNode, space: Space)
    extends Tensor(stored.name, spec) {
  private val ChunksForAThread = 16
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

  /** None for a dictionary, which has its entries only once they are read. */
  private val simple: Option[Encoding] = Json.text(spec, "encoding") match {
    case Bits.name => Some(Bits)
    case Delta.name => Some(Delta)
    case Float32.name if dtype == DType.Float64 => Some(Float32)
    case "dictionary" => None
    case other => damaged(s"$label cannot have the encoding ${quoted(other.take(60))}")
  }

  def findDictionary(tensors: Map[String, Tensor]): Unit = if (simple.isEmpty) {
    entries = tensors.get(Json.text(spec, "dictionary")).filter {
      case chained: EncodedTensor if chained.simple.isEmpty => false
      case found =>
        found.dtype == dtype && found.shape.size == 1 && found.shape.head <= Dictionary.MaxEntries
    }
    if (entries.isEmpty) damaged(s"$label has no dictionary that fits it")
  }

  protected def bytes(from: Long, until: Long): Bytes = about(label) {
    val (first, end) = (from / dtype.size, until / dtype.size)
    val (low, high) = ((first / step).toInt, ((end + step - 1) / step).toInt)
    val encoding = simple.getOrElse(new Dictionary(space.recent(key)(readEntries())))
    val data = stored.rows(starts(low), starts(high))

    def decode(number: Int, chunk: Planes): Unit = {
      chunk.count = math.min(step, count - number * step).toInt
      val part = data.slice(starts(number) - starts(low), starts(number + 1) - starts(low))
      encoding.decode(part, chunk, dtype.size)
    }

    def piece(numbers: Range): ByteBuffer = {
      val (begin, stop) = (numbers.head * step max first, (numbers.last + 1) * step min end)
      val (out, chunk) = (space.allocate(((stop - begin) * dtype.size).toInt), Planes.get)
      for (number <- numbers) {
        val skipped = math.max(first - number * step, 0).toInt
        val length = math.min(step, end - number * step).toInt - skipped
        if (length == math.min(step, count - number * step)) decode(number, chunk)
        else { // the next read is likely to want the rest of it
          val whole = space.recent((key, number)) {
            decode(number, chunk)
            Arrays.copyOf(chunk.words, chunk.count)
          }
          System.arraycopy(whole, skipped, chunk.words, 0, length)
          chunk.count = length
        }
        chunk.store(out, dtype.size)
      }
      Bytes.window(out, 0, out.position())
    }

    val shares =
      (low until high by ChunksForAThread).map(n => n until (n + ChunksForAThread min high))
    val pieces = new Array[Try[ByteBuffer]](shares.size)
    // The pool would hand on a copy of an exception, without its message.
    IntStream.range(0, shares.size).parallel.forEach(i => pieces(i) = Try(piece(shares(i))))
    Bytes(pieces.toVector.map(_.get))
  }

  private def readEntries(): Array[Long] = {
    val data = entries.get.whole
    java.util.stream.LongStream.range(0, data.size / dtype.size).map(dtype.long(data, _)).toArray
  }
}
