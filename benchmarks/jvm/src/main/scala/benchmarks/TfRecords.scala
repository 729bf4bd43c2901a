package benchmarks

import java.io.BufferedOutputStream
import java.nio.{ByteBuffer, ByteOrder}
import java.nio.file.{Files, Path}
import java.util.{List => JList}
import java.util.zip.CRC32C

import scala.util.Using

import benchmarks.Load.{BatchSize, Rows, Width}
import org.tensorflow.{Graph, Operand, Session}
import org.tensorflow.ndarray.Shape
import org.tensorflow.op.Ops
import org.tensorflow.proto.{Example, Feature, Features, FloatList}
import org.tensorflow.types.{TFloat32, TString}
import org.tensorflow.types.family.TType

/** Writes the rows as `tf.train.Example`s, and reads them into Tensors with TensorFlow's own ops. */
final class TfRecords(path: Path, values: ByteBuffer) {
  Using.resource(new BufferedOutputStream(Files.newOutputStream(path))) { out =>
    def littleEndian(size: Int) = ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN)
    def checked(data: Array[Byte]): Unit = {
      val crc = new CRC32C
      crc.update(data)
      out.write(data)
      out.write(
        littleEndian(4).putInt(Integer.rotateRight(crc.getValue.toInt, 15) + 0xa282ead8).array
      )
    }
    for (row <- 0 until Rows) {
      val floats = FloatList.newBuilder
      for (i <- 0 until Width) floats.addValue(values.getFloat(4 * (row * Width + i)))
      val features =
        Features.newBuilder.putFeature("x", Feature.newBuilder.setFloatList(floats).build)
      val record = Example.newBuilder.setFeatures(features).build.toByteArray
      checked(littleEndian(8).putLong(record.length.toLong).array)
      checked(record)
    }
  }

  def read(): Unit = Using.Manager { use =>
    val graph = use(new Graph)
    val tf = Ops.create(graph)
    val (types, shapes) = (JList.of[Class[_ <: TType]](classOf[TString]), JList.of(Shape.of(-1)))
    // `tf.data.tfRecordDataset` builds a newer op, which TensorFlow Java 1.1.0 cannot iterate.
    val file = Seq[Operand[_]](tf.constant(path.toString), tf.constant(""), tf.constant(1L << 20))
      .foldLeft(tf.scope.opBuilder("TFRecordDataset", "file"))((op, in) => op.addInput(in.asOutput))
      .build()
      .output[TType](0)
    val batched =
      tf.data.batchDataset(file, tf.constant(BatchSize.toLong), tf.constant(false), types, shapes)
    val iterator = tf.data.iterator("", "", types, shapes)
    val start = tf.data.makeIterator(batched, iterator)
    val records = tf.data
      .iteratorGetNext(iterator, types, shapes)
      .components
      .get(0)
      .asInstanceOf[Operand[TString]]
    val none =
      tf.reshape(tf.zeros(tf.array(Array(0): _*), classOf[TString]), tf.array(Array(0): _*))
    val noTypes = JList.of[Class[_ <: TType]]
    val noDefault = JList.of[Operand[_]](tf.zeros(tf.array(Array(0): _*), classOf[TFloat32]))
    val parsed = tf.io.parseExample(
      records,
      none,
      none,
      tf.array("x"),
      none,
      noDefault,
      0L,
      noTypes,
      noTypes,
      JList.of[Class[_ <: org.tensorflow.types.family.TNumber]],
      JList.of(Shape.of(Width.toLong))
    )
    val session = use(new Session(graph))
    session.run(start)
    for (_ <- 0 until Rows by BatchSize)
      session.runner.fetch(parsed.denseValues.get(0)).run().close()
  }.get
}
