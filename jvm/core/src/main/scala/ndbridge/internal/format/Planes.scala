package ndbridge.internal.format

import java.nio.{ByteBuffer, ByteOrder}

import com.github.luben.zstd.ZstdCompressCtx
import ndbridge.internal.arrays.Bytes

/** One chunk's words, and the way from elements to planes: see "Compression" in FORMAT.md. */
final class Planes private () {
  import Planes.MaxWords

  val words = new Array[Long](MaxWords)
  var count = 0
  private val plane = new Array[Byte](MaxWords)
  private val buffer = ByteBuffer.allocate(9 * MaxWords).order(ByteOrder.LITTLE_ENDIAN)

  /** Takes elements of `size` bytes as the words. */
  def load(data: Bytes, size: Int, first: Long, length: Int): Unit = {
    count = length
    data.read(first * size, buffer.array, 0, length * size)
    var i = 0
    if (size == 8) buffer.asLongBuffer.get(words, 0, length)
    else if (size == 4) while (i < length) { words(i) = buffer.getInt(4 * i) & 0xffffffffL; i += 1 }
    else if (size == 2) while (i < length) { words(i) = buffer.getShort(2 * i) & 0xffffL; i += 1 }
    else while (i < length) { words(i) = buffer.get(i) & 0xffL; i += 1 }
  }

  /** Compresses the words' low `width` bytes as planes, after `skipped` bytes for the caller. */
  def pack(width: Int, skipped: Int = 0): Array[Byte] = {
    val used = usedBits
    var end = skipped + 4 * width
    for (k <- 0 until width) {
      val size = if ((used >>> 8 * k & 0xff) == 0) 0 else compressPlane(8 * k, end)
      buffer.putInt(skipped + 4 * k, size)
      end += size
    }
    java.util.Arrays.copyOf(buffer.array, end)
  }

  private def usedBits: Long = {
    var used = 0L
    var i = 0
    while (i < count) { used |= words(i); i += 1 }
    used
  }

  private def compressPlane(shift: Int, at: Int): Int = {
    val length = count
    var i = 0
    while (i < length) { plane(i) = (words(i) >>> shift).toByte; i += 1 }
    val zstd = new ZstdCompressCtx
    val size =
      try {
        Planes.setMinMatch.foreach(_.invoke(zstd, Int.box(7)))
        zstd.setLevel(1).compressByteArray(buffer.array, at, buffer.capacity - at, plane, 0, length)
      } finally zstd.close()
    // A frame that saves little is not worth the time that every reader takes to decode it.
    if (size < length - length / 16) size
    else {
      System.arraycopy(plane, 0, buffer.array, at, length)
      length
    }
  }
}

object Planes {
  val MaxWords: Int = 1 << 16
  private val local = ThreadLocal.withInitial[Planes](() => new Planes)

  // In a plane, short matches are mostly chance: they save nothing, and are slow to decode.
  // Spark 3.5's zstd lacks this setting.
  private val setMinMatch = classOf[ZstdCompressCtx].getMethods.find(_.getName == "setMinMatch")

  /** This thread's own instance. */
  def get: Planes = local.get
}
