package benchmarks

import java.nio.{DoubleBuffer, FloatBuffer, IntBuffer, LongBuffer}
import java.nio.file.{Path, Paths}

import ndbridge.{NdData, NdDataset, OpenOptions}
import org.tensorflow.ndarray.LongNdArray
import org.tensorflow.ndarray.buffer.DataBuffers

/** The Scala part of `./dev bench epochs`: a first epoch of a dataset, and of its Parquet. */
object Epoch {
  def main(arguments: Array[String]): Unit = {
    val (ours, theirs, share) = (arguments(0), Paths.get(arguments(1)), arguments(3).toDouble)
    def first() = shuffled(ours, share, isStacked = arguments.length > 4)
    val rivals = Seq("first" -> (() => first()), "Parquet" -> (() => parquet(theirs)))
    Timing.race(rivals, arguments(2).toInt)
  }

  private def shuffled(path: String, share: Double, isStacked: Boolean): Unit = {
    var options = new OpenOptions
    NdDataset.open(path).schema.forEach { (name, column) =>
      if (column.nullable) options = options.fill(name, 0)
    }
    if (isStacked) options = options.stack("x", NdDataset.open(path).names).dtype("x", "float32")
    val whole = NdDataset.open(path, options)
    val dataset = if (share == 1) whole else whole.split(Array(share, 1 - share), 0).get(0)
    for (batch <- dataset.batches(Load.BatchSize).shuffled(0))
      batch.names.forEach(name => use(batch(name)))
  }

  // As on the other side, each value ends in a reused array of doubles, and text as its length.
  private val Most = 1 << 21
  private val (doubles, floats) = (new Array[Double](Most), new Array[Float](Most))
  private val (longs, ints) = (new Array[Long](Most), new Array[Int](Most))

  private def use(column: NdData): Unit = column.kind match {
    case "dense" => numbers(column)
    case "text" =>
      val strings = column.strings()
      val rows = new Array[String](strings.size.toInt)
      strings.copyTo(DataBuffers.of(rows, false, false))
      var i = 0
      while (i < rows.length) { doubles(i) = rows(i).length.toDouble; i += 1 }
    case kind =>
      integers(column.offsets())
      if (kind == "sparse") integers(column.indices())
      use(column.values())
  }

  private def numbers(column: NdData): Unit = column.dtype match {
    case "float64" => column.doubles().copyTo(DataBuffers.of(DoubleBuffer.wrap(doubles)))
    case "int64" => integers(column.longs())
    case "float32" =>
      val count = column.floats().copyTo(DataBuffers.of(FloatBuffer.wrap(floats))).size.toInt
      var i = 0
      while (i < count) { doubles(i) = floats(i).toDouble; i += 1 }
    case _ =>
      val count = column.ints().copyTo(DataBuffers.of(IntBuffer.wrap(ints))).size.toInt
      var i = 0
      while (i < count) { doubles(i) = ints(i).toDouble; i += 1 }
  }

  private def integers(values: LongNdArray): Unit = {
    val count = values.copyTo(DataBuffers.of(LongBuffer.wrap(longs))).size.toInt
    var i = 0
    while (i < count) { doubles(i) = longs(i).toDouble; i += 1 }
  }

  private def parquet(folder: Path): Unit =
    for (file <- folder.toFile.listFiles if file.getName.startsWith("part-"))
      ParquetColumn.read(file.toPath)
}
