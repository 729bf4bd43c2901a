package ndbridge.internal.format

import java.nio.ByteBuffer
import java.util.Arrays

import ndbridge.internal.arrays.{Bytes, Dense}

final case class Compressed(encoding: Encoding, chunkElements: Int, chunks: Vector[Array[Byte]]) {
  def bytes: Bytes = Bytes(chunks.map(ByteBuffer.wrap))
}

/** Chooses how to encode a tensor, from a sample of its elements, and encodes it. A shuffle reads
  * it in so many `blocks`.
  */
final class Compress(tensor: Dense, blocks: Long, mayList: Boolean) {
  private val SampleRuns = 4
  private val RunElements = 4096L
  private val (data, size) = (tensor.data, math.min(tensor.dtype.size, 8))
  private val count = data.size / size
  private val chunk = Planes.get

  // A reader could map these bytes, and eight planes are slow to join, so a small gain is none.
  private val worthwhile = data.size * (if (size == 8) 0.8 else 0.9)

  // A quarter of a block, so that little is decoded in vain.
  private val step =
    java.lang.Long
      .highestOneBit(count / blocks.max(1) / 4)
      .max(4096)
      .min(Planes.MaxWords.toLong)
      .toInt

  /** The best encoding of the tensor, or None if it is better left as it is. */
  def result: Option[Compressed] =
    if (data.size < 512) None // where describing an encoding costs more than it saves
    else {
      val ranked = estimates.filter(_._1 < worthwhile).sortBy(_._1)
      val rivals = ranked.drop(1).map(_._1) :+ worthwhile
      val tries = ranked.iterator.zip(rivals.iterator).map { case ((_, encoding), rival) =>
        Compress.unlessUnfit(encodeAll(encoding)).filter { made =>
          encoding match {
            case listed: Dictionary => made.bytes.size + listed.length * size < rival // least sure
            case Bits | Float32 | Delta => made.bytes.size < worthwhile
          }
        }
      }
      tries.collectFirst { case Some(made) => made }
    }

  private def encodeAll(encoding: Encoding): Compressed = {
    val chunks = (0L until count by step.toLong).toVector.map { first =>
      chunk.load(data, size, first, math.min(step.toLong, count - first).toInt)
      encoding.encode(chunk, size)
    }
    Compressed(encoding, step, chunks)
  }

  private lazy val sample: Bytes =
    if (count <= SampleRuns * RunElements) data
    else
      Bytes.concat((0 until SampleRuns).map { run =>
        val first = (count - RunElements) * run / (SampleRuns - 1)
        data.slice(first * size, (first + RunElements) * size)
      })

  private def loadSample(): Unit = chunk.load(sample, size, 0, (sample.size / size).toInt)
  private def scale = data.size.toDouble / sample.size

  private def estimate(encoding: Encoding): Double = {
    loadSample()
    encoding.encode(chunk, size).length * scale
  }

  private def estimates: Seq[(Double, Encoding)] = {
    val code = tensor.dtype.code
    val others = Seq(Float32 -> (code == "F64"), Delta -> (size > 1 && "IU".contains(code.head)))
    val plain = Bits +: others.collect { case (encoding, true) => encoding }
    plain.flatMap(encoding => Compress.unlessUnfit(estimate(encoding) -> encoding)) ++
      (if (size > 1 && mayList) dictionaryEstimate else None)
  }

  /** Sizes up a dictionary of the sample, most frequent first so that codes' high bytes are 0. */
  private def dictionaryEstimate: Option[(Double, Encoding)] = {
    loadSample()
    val (values, seen) = (Arrays.copyOf(chunk.words, chunk.count), new Dictionary(Array.empty))
    seen.toCodes(chunk.words, chunk.count)
    Some(seen.length).filter(_ <= 0.97 * values.length).map { distinct =>
      val (entries, ranks) = (new Array[Long](distinct), new Array[Long](distinct))
      Bytes.times(values.length.toLong) { i =>
        entries(chunk.words(i.toInt).toInt) = values(i.toInt)
        ranks(chunk.words(i.toInt).toInt) -= 1L << 32
      }
      val once = Arrays.stream(ranks).filter(_ == -1L << 32).count
      Arrays.setAll(ranks, (code: Int) => ranks(code) + code) // so that sorting boxes nothing
      Arrays.sort(ranks)
      val dictionary = new Dictionary(Arrays.stream(ranks).map(rank => entries(rank.toInt)).toArray)
      // Values seen once stand for those not seen at all, whose codes will be longer.
      (estimate(dictionary) + (if (scale > 1) once * scale else 0) + distinct * size, dictionary)
    }
  }
}

object Compress {
  def unlessUnfit[A](body: => A): Option[A] =
    try Some(body)
    catch { case _: Unfit => None }
}
