package peer

import java.util.{List => JList}

import scala.jdk.CollectionConverters._

import ndbridge.shaded.jackson.databind.ObjectMapper
import org.tensorflow.{Graph, Operand, Session}
import org.tensorflow.ndarray.Shape
import org.tensorflow.op.Ops
import org.tensorflow.proto.Example
import org.tensorflow.types.TString
import org.tensorflow.types.family.TType

/** Reads records with TensorFlow's own reader, and prints each Example as JSON. Usage: FILE COUNT */
object ReadExamples {
  def main(arguments: Array[String]): Unit = {
    val graph = new Graph
    val tf = Ops.create(graph)
    val (types, shapes) = (JList.of[Class[_ <: TType]](classOf[TString]), JList.of(Shape.scalar))
    // `tf.data.tfRecordDataset` builds a newer op, which TensorFlow Java 1.1.0 cannot iterate.
    val file = Seq[Operand[_]](tf.constant(arguments(0)), tf.constant(""), tf.constant(0L))
      .foldLeft(tf.scope.opBuilder("TFRecordDataset", "file"))((op, in) => op.addInput(in.asOutput))
      .build()
      .output[TType](0)
    val iterator = tf.data.iterator("", "", types, shapes)
    val (start, next) =
      (tf.data.makeIterator(file, iterator), tf.data.iteratorGetNext(iterator, types, shapes))
    val session = new Session(graph)
    session.run(start)
    for (_ <- 1 to arguments(1).toInt) {
      val record = session.runner.fetch(next.components.get(0)).run().get(0).asInstanceOf[TString]
      val features =
        Example.parseFrom(record.asBytes.getObject()).getFeatures.getFeatureMap.asScala.map {
          case (name, feature) =>
            val values: AnyRef =
              if (feature.hasInt64List) feature.getInt64List.getValueList
              else if (feature.hasFloatList) feature.getFloatList.getValueList
              else if (feature.hasBytesList)
                feature.getBytesList.getValueList.asScala.map(_.toStringUtf8).asJava
              else null
            name -> values
        }
      System.out.write(new ObjectMapper().writeValueAsBytes(features.asJava))
      println()
    }
  }
}
