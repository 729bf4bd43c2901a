package examples

import scala.util.Using

import ndbridge._
import ndbridge.tensorflow.{BatchTensors, Tensors}
import org.tensorflow.{Graph, Operand, Session}
import org.tensorflow.op.Ops
import org.tensorflow.types.{TFloat32, TInt32, TInt64}

/** Trains on scalars, a sparse vector and lists of ids, and then scores a request.
  *
  * Usage: TrainClicks DATASET, as export_clicks.py writes it
  */
object TrainClicks {
  private val Pages = 50

  def main(arguments: Array[String]): Unit = Using.Manager { use =>
    val stacked = new OpenOptions().stack("dense", Seq("price", "age", "paid")).fill("age", 40)
    val options = Seq("dense", "terms", "label").foldLeft(stacked)(_.dtype(_, "float32"))
    val dataset = NdDataset.open(arguments(0), options.dtype("pages", "int64"))
    val parts = dataset.split(Array(0.8, 0.2), 7, "id")
    val (train, test) = (parts.get(0), parts.get(1))

    val graph = use(new Graph)
    val tf = Ops.create(graph)
    def floats(value: AnyRef) = tf.withInitScope.constantOf(
      use(Tensors.dense(NdData.of(value).cast("float32"), classOf[TFloat32]))
    )
    def zeros(size: Long) = tf.variable(floats(new Array[Float](size.toInt)))
    def width(column: String) = dataset.schema.get(column).shape.get(0)
    val dense, counts, labels = tf.placeholder(classOf[TFloat32])
    val terms, pages = tf.placeholder(classOf[TInt64]) // a row and a place for each entry
    val ids = tf.placeholder(classOf[TInt64])
    val weights = Seq(zeros(width("dense")), zeros(width("terms")), zeros(Pages.toLong))

    val scale = train.statistics("dense")
    val scaled = tf.math.div(tf.math.sub(dense, floats(scale.mean())), floats(scale.std()))
    val rows: Operand[TInt32] = tf.gather(tf.shape(dense), tf.constant(0), tf.constant(0))
    def axis(entries: Operand[TInt64], n: Int) = tf.gather(entries, tf.constant(n), tf.constant(1))
    def lookUp(n: Int, at: Operand[TInt64]) = tf.gather(weights(n), at, tf.constant(0))
    val logits = tf.math.addN(
      java.util.List.of[Operand[TFloat32]](
        tf.sum(tf.math.mul(scaled, weights(0)), tf.constant(1)),
        tf.math
          .unsortedSegmentSum(tf.math.mul(lookUp(1, axis(terms, 1)), counts), axis(terms, 0), rows),
        tf.math.unsortedSegmentSum(lookUp(2, ids), axis(pages, 0), rows)
      )
    )
    val losses = tf.math.sub(tf.math.softplus(logits), tf.math.mul(labels, logits))
    val gradients =
      tf.gradients(tf.math.mean(losses, tf.constant(0)), java.util.List.of(weights: _*))
    val afterwards = tf.withControlDependencies(weights.indices.map(gradients.dy[TFloat32](_)): _*)
    val steps = weights.zipWithIndex.map { case (variable, n) =>
      afterwards.train.applyGradientDescent(variable, tf.constant(2f), gradients.dy[TFloat32](n))
    }
    val session = use(new Session(graph))

    // It takes a batch of training and a request alike.
    def fed(tensors: BatchTensors) = {
      val (words, seen) = (tensors.sparse("terms"), tensors.sparse("pages"))
      val runner = session.runner.feed(dense, tensors.dense("dense"))
      runner.feed(terms, words.indices).feed(counts, words.values)
      runner.feed(pages, seen.indices).feed(ids, seen.values)
    }
    def scores(batch: NdData) = Using.resource(new BatchTensors(batch)) { tensors =>
      Using.resource(fed(tensors).fetch(logits).run())(r => Tensors.toData(r.get(0)).toFloatArray())
    }
    for (batch <- train.batches(256).shuffled(seed = 7).epochs(20))
      Using.resource(new BatchTensors(batch)) { tensors =>
        steps
          .foldLeft(fed(tensors))(_.addTarget(_))
          .feed(labels, tensors.dense("label"))
          .run()
          .close()
      }
    val pairs = scores(test.slice(0, test.rows)).zip(test("label").toFloatArray())
    println(
      s"Accuracy on held-out rows: ${pairs.count(p => p._1 > 0 == p._2 > 0) / test.rows.toFloat}"
    )

    // A request, with the values of the first row that has no age, as a service would have them.
    val row = dataset.filter("age", "is", null).subset(0, 1)
    val raw = NdDataset.open(arguments(0)).filter("id", "=", row("id").toLongArray().head)
    val request = Map[String, Any](
      "pages" -> Seq(raw("pages").toIntArray()),
      "terms" -> raw("terms"),
      "paid" -> raw("paid").toBooleanArray(),
      "age" -> Seq(None),
      "price" -> raw("price").toDoubleArray()
    )
    println(s"The score of the request: ${scores(dataset.asBatch(request)).head}")
    println(s"The score of its row in a batch: ${scores(row.batches(1).iterator().next()).head}")
  }.get
}
